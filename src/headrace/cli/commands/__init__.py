"""The commands. Each checks its arguments, calls the client and shows the result."""
