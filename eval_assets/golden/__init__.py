"""Growing a golden set and its labels, and reading its history."""
