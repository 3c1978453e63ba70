"""Every shape that a lake stores, and the migrations between its versions."""
