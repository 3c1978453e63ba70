"""Iceberg metadata over the lake's own data files, for other engines to read."""
