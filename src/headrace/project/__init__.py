"""Files to declarations. Only this package knows which format a project is written in."""
