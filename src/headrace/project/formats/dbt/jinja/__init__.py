"""Jinja as dbt projects expect it: templates, macros, and the names that they can use."""
