"""DuckDB sessions: parsing, the lake's tables as relations, and the mapping of types."""
