"""Tables into a function, and whatever it returns as Arrow."""
