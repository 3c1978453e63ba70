"""Running a plan's work as Ray tasks. Only `gateway` imports Ray, in a process of its own."""
