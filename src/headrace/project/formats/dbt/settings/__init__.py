"""What a dbt project says before any node is read: packages, target, variables, defaults."""
