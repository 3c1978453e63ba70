"""Declarations to a checked graph, by the passes that `compile.py` lists."""
