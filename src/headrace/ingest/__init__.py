"""Importing users' files into tables. `importing` has the steps, and `readers` the formats."""
