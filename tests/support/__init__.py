"""What test modules share. They import this package, and never each other."""
