"""Loading a source whose `from` names files."""
