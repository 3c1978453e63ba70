"""Files to declarations. Only this package knows the several spellings of a project."""
