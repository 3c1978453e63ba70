"""The database that holds a lake's objects, refs and records: SQLite or PostgreSQL."""
