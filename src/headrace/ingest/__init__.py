"""Users' data as rows of a table."""
