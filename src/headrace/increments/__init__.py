"""Updating a table in part, with the rows that running its query whole would give."""
