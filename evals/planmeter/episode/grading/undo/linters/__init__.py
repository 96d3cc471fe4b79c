"""Puts back the settings of the linters, formatters and type checkers that a check runs."""
