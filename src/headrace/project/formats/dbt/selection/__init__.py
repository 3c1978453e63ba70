"""dbt's selectors, from `--select`, `--exclude` and selectors.yml."""
