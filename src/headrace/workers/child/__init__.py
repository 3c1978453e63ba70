"""The worker's side. It runs in users' environments, with the standard library and PyArrow."""
