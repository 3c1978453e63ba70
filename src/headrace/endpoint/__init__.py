"""PostgreSQL's protocol over a guarded read session, for BI tools and drivers."""
