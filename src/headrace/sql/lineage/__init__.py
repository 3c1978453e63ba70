"""The columns that each column of a query is made from, and those that decide its rows."""
