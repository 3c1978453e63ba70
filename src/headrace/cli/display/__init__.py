"""Results, problems and progress as text."""
