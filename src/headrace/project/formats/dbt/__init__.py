"""dbt projects: their files, read into a manifest, and their Jinja, rendered into SQL."""
