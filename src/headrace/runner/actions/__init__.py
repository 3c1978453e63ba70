"""Running loaders, tasks, assets and their checks."""
