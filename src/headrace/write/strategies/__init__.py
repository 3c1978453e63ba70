"""Which rows go and which come, for each kind of table that keeps its old rows."""
