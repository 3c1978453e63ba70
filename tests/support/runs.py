"""What happens beside a run: other writers, and processes."""

import subprocess

import headrace
from headrace.core.results import Started


def meanwhile(project, action):
    """A client whose run lets `action` happen after it has read the branch."""
    pending = [action]
    return headrace.Client(
        project.root, listener=lambda e: isinstance(e, Started) and pending and pending.pop()()
    )


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
