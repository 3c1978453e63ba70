"""Computing models to look at them: no check runs, no run is recorded, and nothing is published."""
