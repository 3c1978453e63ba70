"""The git commit of the code that a build runs, to be recorded in the lake's commit."""

import os
from collections.abc import Collection
from pathlib import Path

from headrace.lake.versioning.commits import GIT_COMMIT, GIT_DIRTY
from headrace.workspace import git

_COMMIT, _UNTRACKED = "# branch.oid ", "? "


def code_properties(project: Path, read: Collection[str]) -> dict[str, str]:
    """A commit's properties for the project's code. There are none outside a git repository.

    The code has edits if a tracked file in the project's folder differs, or if one of the files
    that were `read` is untracked. So an export or a report that lies around does not count.
    """
    if not (copy := git.working_copy(project)):
        return {}
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-unormal", "--no-renames", "-z")
    status = git.output(project, "--no-optional-locks", "status", *options, "--", ".")
    lines = status.split("\0")[:-1]
    commit = next((line.removeprefix(_COMMIT) for line in lines if line.startswith(_COMMIT)), "")
    if not commit.isalnum():  # Before the first commit, git says "(initial)".
        return {}
    changes = [line for line in lines if not line.startswith("#")]
    untracked = tuple(
        os.path.join(copy.top, line.removeprefix(_UNTRACKED), "")
        for line in changes
        if line.startswith(_UNTRACKED)
    )
    has_edits = len(untracked) < len(changes) or any(
        os.path.join(project, path, "").startswith(untracked) for path in read
    )
    return {GIT_COMMIT: commit, GIT_DIRTY: "true" if has_edits else "false"}
