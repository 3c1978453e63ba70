"""A graph, a commit and a selection to a plan: what runs, what is reused, and why."""
