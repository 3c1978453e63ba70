"""Models, expectations and schemas, read from Python source without running it."""
