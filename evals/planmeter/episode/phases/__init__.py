"""The phases that the workflow strings together: planning, review and execution."""
