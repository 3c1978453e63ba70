"""PostgreSQL, changed in one transaction."""

from headrace.core.extras import needing

with needing("postgres", "An export to PostgreSQL"):
    from headrace.export.writers.postgres.writer import opened

__all__ = ["opened"]
