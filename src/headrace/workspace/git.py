"""Finding a git working copy, and protecting folders from `git clean`, `stash` and the like."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class WorkingCopy(NamedTuple):
    top: Path
    #: Its own git directory.
    git: Path
    #: The one that it shares with the repository's other worktrees.
    common: Path

    @property
    def is_removable(self) -> bool:
        """Whether git itself may delete it whole, as it does a linked worktree or a submodule."""
        return self.git != self.top / ".git"


def top_of(folder: Path) -> Path | None:
    folders = (folder, *folder.parents)
    return next((each for each in folders if os.path.exists(each / ".git")), None)


def working_copy(folder: Path) -> WorkingCopy | None:
    """The git working copy that holds a folder, if any."""
    if not (top := top_of(folder)):
        return None
    git = _followed(top / ".git", "gitdir: ") or top / ".git"
    if not os.path.exists(git / "HEAD"):
        return None
    return WorkingCopy(top, git, _followed(git / "commondir") or git)


def output(folder: Path, *arguments: str) -> str:
    """What a git command prints. Nothing if it fails, or if git is not installed."""
    import subprocess

    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)


def protect(folder: Path, anywhere: bool = False) -> None:
    """Make git ignore a folder and take it for a repository, which `clean` and `stash` skip.

    With `anywhere`, every folder of that name is ignored, so that its parent can be renamed.
    """
    if not (copy := working_copy(folder.parent)):
        return
    path = folder.name if anywhere else f"/{folder.relative_to(copy.top).as_posix()}"
    with suppress(PermissionError):  # Who may not write to a repository does not tidy it either.
        # First, as `git add` fails on an empty repository that is not ignored.
        _exclude(copy, re.sub(r"[\\*?\[]", r"\\\g<0>", path).replace("\n", "?") + "/")
        git = folder / ".git"
        if not git.is_file():
            for part in ("objects", "refs"):  # Tools that copy only files leave these out.
                (git / part).mkdir(parents=True, exist_ok=True)
            if not (git / "HEAD").exists():
                (git / "HEAD").write_text("ref: refs/heads/main\n")


def lock_worktree(folder: Path) -> None:
    """If a folder is in a linked worktree, make `git worktree remove` refuse, and say why."""
    copy = working_copy(folder.parent)
    if copy and copy.git != copy.common and not (lock := copy.git / "locked").exists():
        with suppress(PermissionError):
            lock.write_bytes(
                b"It holds a Headrace lake, in %s. Move that out, then run `git worktree unlock`."
                % os.fsencode(folder.relative_to(copy.top))
            )


def _exclude(copy: WorkingCopy, pattern: str) -> None:
    file, line = copy.common / "info" / "exclude", os.fsencode(pattern)
    if not file.exists() or line not in file.read_bytes().splitlines():
        file.parent.mkdir(exist_ok=True)
        with file.open("ab") as stream:
            stream.write(b"\n# Headrace keeps this folder.\n%s\n" % line)


def _followed(file: Path, prefix: str = "") -> Path | None:
    """The folder that one of git's files names."""
    try:
        text = os.fsdecode(file.read_bytes())
    except OSError:
        return None
    return (file.parent / text.removeprefix(prefix).rstrip("\r\n")).resolve()
