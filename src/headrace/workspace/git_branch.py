"""The lake's branch that goes with git's, for a project that sets `branch_from_git`."""

import os
import re
from pathlib import Path

from headrace.lake.versioning.ref_names import MAIN, is_name
from headrace.pipeline.fingerprint import digest
from headrace.workspace import git

_HEADS = "refs/heads/"
#: What HEAD holds in a repository that keeps its refs in a reftable.
_IN_REFTABLE = f"ref: {_HEADS}.invalid"
#: Where GitHub Actions and GitLab CI name the branch of a pull request.
_PULL_REQUEST_VARIABLES = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")


def followed_branch(project: Path, trunk: str | None) -> str:
    """`trunk` is git's name for the lake's main. By default, both `main` and `master` are.

    With a detached HEAD, the branch is the one that CI names, or else one for that commit alone.
    """
    trunks = [trunk] if trunk else [MAIN, "master"]
    copy = git.working_copy(project)
    head = _head(copy) if copy else ""
    if head.startswith(_HEADS):
        name = head.removeprefix(_HEADS)
    elif proposed := next(filter(None, map(os.environ.get, _PULL_REQUEST_VARIABLES)), None):
        # A pull request from a fork's main must not build into ours.
        return _respelled(proposed) if proposed in trunks else _lake_name(proposed)
    elif not (name := _pushed_branch()):
        return f"detached/{head[:12]}" if head else MAIN
    return MAIN if name in trunks else _lake_name(name)


def _head(copy: git.WorkingCopy) -> str:
    """The ref that is checked out or being rebased, or else the hash of the commit."""
    for file in ("rebase-merge/head-name", "rebase-apply/head-name"):
        if (copy.git / file).exists() and (name := _text(copy.git / file)).startswith(_HEADS):
            return name
    if (head := _text(copy.git / "HEAD")) != _IN_REFTABLE:
        return head.removeprefix("ref: ")
    answer = git.output(copy.top, "symbolic-ref", "HEAD") or git.output(
        copy.top, "rev-parse", "HEAD"
    )
    return answer.strip() or "unknown"


def _pushed_branch() -> str:
    ref = os.environ.get("GITHUB_REF", "")
    if ref.startswith(_HEADS):
        return ref.removeprefix(_HEADS)
    return os.environ.get("CI_COMMIT_BRANCH", "")


def _lake_name(name: str) -> str:
    return name if is_name(name) and name.lower() != MAIN else _respelled(name)


def _respelled(name: str) -> str:
    """A name that the lake takes, and that no other branch of git's is given."""
    stem = re.sub(r"[^\w/]+", "-", name).lstrip("-/")[:150] or "git"
    return f"{stem}-{digest(os.fsencode(name))[:6]}"


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip()
