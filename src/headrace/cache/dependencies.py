"""The files and variables that a cached result was made from, to tell whether it still holds."""

import os
import re
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headrace.cache.stamps import Stamp, entries, is_settled, stamp, stamps_of
from headrace.core.secrets.digests import keyed_digest
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.placeholders import PLACEHOLDER, placeholder


class Dependencies(Struct):
    #: Files and folders, by their paths from the project's root. None where there is nothing.
    paths: dict[str, Stamp | None]
    #: A digest of the `entries` of folders. Their stamps change when an editor saves a file.
    folders: dict[str, str]
    #: Each folder and glob, with a digest of what it matches. Placeholders stand for variables.
    patterns: list[tuple[str, str, str]]
    #: A keyed digest of each environment variable's value.
    variables: dict[str, str]
    #: Some suffixes, and a digest of the names of the root's files that have one of them.
    in_root: tuple[tuple[str, ...], str] | None = None

    def changed_paths(self, root: Path) -> dict[str, Stamp | None] | None:
        """The paths that have changed, with their new stamps. None if anything else has."""
        if any(keyed_digest(os.environ.get(n)) != seen for n, seen in self.variables.items()):
            return None
        for base, written, seen in self.patterns:
            pattern = PLACEHOLDER.sub(lambda match: os.environ.get(match[1], ""), written)
            if _digest(stamps_of(base, pattern)) != seen:
                return None
        if self.in_root and _digest(_files_in(root, self.in_root[0])) != self.in_root[1]:
            return None
        prefix = os.path.join(root, "")
        for path, seen in self.folders.items():
            if _digest(entries(os.path.join(prefix, path))) != seen:
                return None
        return {
            path: now
            for path, seen in self.paths.items()
            if (now := stamp(path if path[0] == "/" else prefix + path)) != seen
        }


class ReadTracker:
    """Records what some work reads. Each thing is stamped before it is read, and again afterwards.

    Comparing file times with the start would miss a folder that was moved or a link that changed.
    """

    def __init__(self, rechecks_actions: bool = False) -> None:
        self.began = time.time_ns()
        #: Whether the cached result is only used once the actions' files are imported again.
        self.rechecks_actions = rechecks_actions
        self._paths: dict[str, Stamp | None] = {}
        self._folders: dict[str, str] = {}
        #: The paths that more than one reader has noted.
        self.noted_twice: set[str] = set()
        self._inherited = Dependencies({}, {}, [], {})
        self._in_root: tuple[tuple[str, ...], str] | None = None
        self._searched: list[str] = []
        self._matches: dict[tuple[str, str], dict[str, Stamp]] = {}
        #: Set when the work depends on something that cannot be tracked, such as the clock.
        self.is_volatile = False
        #: What `include_paths` gave. Only git knows what it ignores, so it must be asked again.
        self.included: list[str] = []
        #: Environment variables that the work asked for, and that were not set.
        self.unset_variables: set[str] = set()

    def note(self, root: Path, paths: Iterable[str]) -> None:
        """Record files and folders that are about to be read. They need not exist."""
        base = str(root)
        for path in paths:
            if path in self._paths:
                self.noted_twice.add(path)
            else:
                self._paths[path] = stamp(os.path.join(base, path))

    def note_searched(self, root: Path, paths: Iterable[str]) -> None:
        """As `note`, after a search. A folder counts by its names, which a save leaves alone."""
        base = str(root)
        for path in paths:
            if not os.path.isdir(whole := os.path.join(base, path)):
                self.note(root, [path])
                continue
            self.listing(root, path)
            self._searched.append(path)
            self.is_volatile |= not ((found := stamp(whole)) and is_settled(found, self.began))

    def inherit(self, earlier: Dependencies, besides: Collection[str]) -> None:
        """The work takes over earlier results, so what those read must stay as it was then."""
        paths = {path: seen for path, seen in earlier.paths.items() if path not in besides}
        self._inherited = replace(earlier, paths=paths)

    @property
    def paths(self) -> list[str]:
        """Those of the noted files and folders that exist."""
        return [*self._searched, *(path for path, seen in self._paths.items() if seen)]

    def listing(self, root: Path, folder: str) -> list[str]:
        """The `entries` of a folder that are not hidden, by its path from the root."""
        found = entries(os.path.join(root, folder))
        self._folders.setdefault(folder, _digest(found))
        return [name for name in found if name[0] != "."]

    def files_in_root(self, root: Path, suffixes: tuple[str, ...]) -> list[str]:
        """As `listing`, where other files come and go, such as those that a build writes."""
        found = _files_in(root, suffixes)
        self._in_root = self._in_root or (suffixes, _digest(found))
        return found

    def matches(self, root: Path, pattern: str) -> dict[str, Stamp]:
        """The files of a path or a glob, as they were when first asked for."""
        if (key := (str(root), pattern)) not in self._matches:
            self._matches.setdefault(key, stamps_of(*key))
        return self._matches[key]

    @property
    def matched(self) -> list[str]:
        """The files that `matches` has found, each absolute or from the root that it was given."""
        return [path for found in self._matches.values() for path in found]

    def evidence(self, root: Path, variables: dict[str, str]) -> Dependencies | None:
        """All that was read. None if the result must not be cached, as when a file just changed."""
        matched = (each for found in self._matches.values() for each in found.values())
        stamps = filter(None, (*self._paths.values(), *matched))
        if self.is_volatile or not all(is_settled(each, self.began) for each in stamps):
            return None
        patterns = (
            (base, _without(variables, pattern), _digest(found))
            for (base, pattern), found in self._matches.items()
        )
        names, inherited = {*variables, *self.unset_variables}, self._inherited
        evidence = Dependencies(
            self._paths | inherited.paths,
            self._folders | inherited.folders,
            list({*patterns, *inherited.patterns}),
            {name: keyed_digest(variables.get(name)) for name in names} | inherited.variables,
            inherited.in_root or self._in_root,
        )
        return evidence if evidence.changed_paths(root) == {} else None


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in entries(str(folder)) if name.endswith(suffixes)]


def _without(variables: dict[str, str], pattern: str) -> str:
    names = {value: name for name, value in variables.items() if value}
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(values, lambda match: placeholder(names[match[0]]), pattern) if names else pattern


def _digest(value: object) -> str:
    """File names need not be UTF-8."""
    return digest(ascii(value))
