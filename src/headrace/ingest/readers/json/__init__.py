"""Reading JSON and JSON Lines, with no digit or key lost."""
