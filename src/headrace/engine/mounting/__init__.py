"""The lake's tables, views and functions as objects of a DuckDB session."""
