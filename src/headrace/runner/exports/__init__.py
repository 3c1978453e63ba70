"""Exports: those that a command asks for, and those that the project keeps up with main."""
