"""The frozen values of a pipeline: its nodes, columns, checks and graph."""
