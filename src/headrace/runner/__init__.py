"""Running a request. `run.py` starts it, and `load_build_commit.py` takes it to one commit."""
