"""Finding the files that an import names, and making them ready to read."""
