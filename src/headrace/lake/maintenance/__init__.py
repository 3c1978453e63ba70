"""Work on a whole lake: creating, copying, verifying and collecting garbage."""
