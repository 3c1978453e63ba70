"""The one way that a table changes: remove these rows, add those."""
