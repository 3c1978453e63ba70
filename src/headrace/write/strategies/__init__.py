"""Which rows to remove and which to add, for each kind of table that keeps its old rows."""
