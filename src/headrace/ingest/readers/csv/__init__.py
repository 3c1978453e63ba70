"""Reading CSV, with no value guessed."""
