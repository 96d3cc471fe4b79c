"""Puts back the steps that a check has `make` run, and leaves the build to the agent."""
