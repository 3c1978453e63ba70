"""Commits, branches, tags and merges."""
