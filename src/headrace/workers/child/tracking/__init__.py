"""Recording what a function reads as it runs, which decides its reuse."""
