"""The command line: the only package that prints or exits."""

from headrace.cli.app import main

__all__ = ["main"]
