"""From dbt's target and manifest to Headrace's settings, nodes and checks."""
