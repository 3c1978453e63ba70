"""Users' Python in other processes: environments, the pool, and the worker's own side."""

#: Variables with this prefix hold secrets. No worker inherits them.
SECRET_PREFIX = "HEADRACE_SECRET_"
