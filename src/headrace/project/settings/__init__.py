"""What holds for a whole project: its targets, variables, parameters and defaults."""
