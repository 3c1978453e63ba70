"""The text of project files as options that remember their lines."""
