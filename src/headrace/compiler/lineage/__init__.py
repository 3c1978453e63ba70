"""Lineage: which nodes, or which columns, one comes from and goes into."""
