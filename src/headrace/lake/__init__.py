"""The versioned store: commits, refs, table versions, data files and run records."""
