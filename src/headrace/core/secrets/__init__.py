"""Keeping secrets out of all that is shown or stored."""
