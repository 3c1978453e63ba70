"""Keeping one commit from being built of two versions of a file."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from headrace.cache.stamps import Stamp, is_settled
from headrace.core.errors import DataError
from headrace.planner.external_files import Listing
from headrace.workers.reads import Observation


class FileVersions:
    """The version of each file, glob and folder that a run's first reader of it saw."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: dict[tuple[str, str], tuple[object, str]] = {}
        self._planned: set[Listing] = set()
        self._lock = threading.Lock()

    def note_listing(self, reader: str, planned: Listing, began: int | None) -> bool:
        """Whether the files are still those of the plan. `began` is None for a reused reader."""
        stamps = planned.stamps if began is None else planned.current_stamps()
        is_planned = stamps == planned.stamps
        if is_planned and planned in self._planned:
            return True
        if began is not None and not is_planned:
            before, now = dict(planned.stamps), dict(stamps)
            changed = (found for name, found in stamps if found != before.get(name))
            if before.keys() - now.keys() or not all(is_settled(s, began) for s in changed):
                raise _changed(planned.pattern, f"while {reader} read it")
            self._check_globs(reader, planned.root, now.keys() - before.keys())
        self._note(reader, "glob", planned.root / planned.pattern, stamps)
        for name, found in stamps:
            self._note(reader, "file", os.path.join(planned.root, name), found)
        if is_planned:
            self._planned.add(planned)
        return is_planned

    def note_reads(self, reader: str, observations: Iterable[Observation]) -> None:
        for each in observations:
            path = self._root / each.read.name
            if each.read.kind == "file" and _has_content(each.stamp):
                self._note(reader, "file", path, each.stamp)
            elif each.read.kind == "folder" and each.state:
                self._note(reader, "folder", path, each.state)

    def _check_globs(self, reader: str, root: Path, new: Iterable[str]) -> None:
        """A file that has just come must not be one that an earlier reader's glob missed."""
        paths = {os.path.realpath(root / name) for name in new}
        for other in list(self._planned) if paths else ():
            came = dict(other.current_stamps()).keys() - dict(other.stamps).keys()
            if paths & {os.path.realpath(other.root / name) for name in came}:
                raise _changed(other.pattern, f"before {reader} read it, and after others had")

    def _note(self, reader: str, kind: str, path: Path | str, version: object) -> None:
        key = (kind, os.path.abspath(os.path.expanduser(path)))
        with self._lock:
            first, other = self._seen.setdefault(key, (version, reader))
        if first != version:
            readers = reader if reader == other else f"{other} and {reader}"
            name = os.path.relpath(key[1], self._root)
            raise _changed(name, f"during the build, so {readers} saw two versions of it")


def _has_content(found: Stamp | None) -> bool:
    """Databases make and remove empty journals even when they only read."""
    return bool(found and found[0])


def _changed(name: str, when: str) -> DataError:
    return DataError(f"{name} changed {when}. Build again once it is no longer being written.")
