"""The current branch, which belongs to a working copy and not to its lake."""

import os
from contextlib import suppress
from pathlib import Path

from headrace.core.errors import LakeError
from headrace.lake.versioning.ref_names import MAIN
from headrace.pipeline.fingerprint import digest
from headrace.workspace import git

CHECKOUT_FOLDER = ".headrace-checkout"


class CurrentBranch:
    """A working copy has one current branch for each lake that it uses.

    It is stored in the project's folder, with which it moves, and again in git's own directory,
    which even `git clean -xffd` does not delete.
    """

    def __init__(self, home: Path, lake: str, from_git: str | None = None) -> None:
        self._home = home
        #: The branch that goes with git's, if the project follows git. It need not exist yet.
        self.from_git = from_git
        self._files = [home / CHECKOUT_FOLDER / digest(lake)[:12]]
        if copy := git.working_copy(home):
            key = digest(os.fsencode(home.relative_to(copy.top)), lake)[:12]
            self._files.append(copy.git / "headrace-checkout" / key)

    @property
    def name(self) -> str:
        return self.from_git or next(filter(None, map(_read, self._files)), MAIN)

    def check_switch(self, branch: str) -> None:
        if self.from_git not in (None, branch):
            raise LakeError(
                f"The current branch, {self.from_git}, follows git's, as the project sets "
                "branch_from_git. Use `git switch`, or name another with --branch or --ref."
            )

    def switch(self, branch: str) -> None:
        if self.from_git:
            return
        if branch == MAIN:
            for file in reversed(self._files):
                file.unlink(missing_ok=True)
            return
        make_checkout_folder(self._home)
        for file in self._files:
            if _read(file) != branch:
                file.parent.mkdir(exist_ok=True)
                draft = file.with_suffix(f".{os.urandom(4).hex()}")
                draft.write_text(f"{branch}\n", encoding="utf-8")
                draft.replace(file)

    def protect_from_git(self) -> None:
        """Write it to git's directory too, in case it was set before `git init`."""
        if (branch := self.name) != MAIN:
            with suppress(OSError):  # The project's folder may be read-only, and the lake not.
                self.switch(branch)


def make_checkout_folder(home: Path) -> Path:
    (folder := home / CHECKOUT_FOLDER).mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n")
    git.protect(folder, anywhere=True)
    return folder


def _read(file: Path) -> str | None:
    try:
        return file.read_text(encoding="utf-8").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
