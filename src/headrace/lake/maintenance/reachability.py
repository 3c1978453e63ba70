"""The mark phase of `gc`: the objects and files that commits refer to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import reduce
from itertools import count
from operator import or_
from typing import TypeVar

from msgspec.structs import replace

from headrace.lake.format.decoding import decode, is_a
from headrace.lake.format.objects import Commit, Manifest, TableVersion, Tree
from headrace.lake.storage.checksums import FileSummary
from headrace.lake.store import Store

T = TypeVar("T")

_OBJECTS_AT_ONCE = 2_000


class Reachable:
    """The objects and files marked so far. Each method marks all that its arguments lead to."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.objects: set[str] = set()
        #: The ids in the tables' bases. They are kept for comparison, without their data files.
        self._bases: set[str] = set()
        self.files: dict[str, FileSummary] = {}
        self.contents: set[str] = set()
        #: The digests of the code that built the tables.
        self.code: set[str | None] = set()

    def commits(self, tips: Iterable[str]) -> dict[str, Commit]:
        """Mark commits and their ancestors, but not their trees. Returns the newly marked ones."""
        found: dict[str, Commit] = {}
        while level := dict(self._new(tips, Commit)):
            found |= level
            tips = [parent for commit in level.values() for parent in commit.parents]
        self.objects.update(commit.namespaces for commit in found.values())
        self.objects.update(key for commit in found.values() for key in commit.checks.values())
        return found

    def trees(self, roots: Iterable[str]) -> None:
        level, versions = set(roots), set[str]()
        while level:
            below: set[str] = set()
            for _, node in self._new(level, Tree):
                below.update(node.children.values())
                versions.update(entry.version for entry in node.entries.values())
            level = below
        self.versions(version for _, version in self._new(versions, TableVersion))

    def recent_trees(self, keys: Iterable[str]) -> None:
        """Mark the trees among these objects: a commit in progress may be about to use them."""
        bodies = self._store.catalog.objects([key for key in keys if key not in self.objects])
        self.trees(key for key, body in bodies.items() if is_a(body, Tree))

    def versions(self, versions: Iterable[TableVersion]) -> None:
        manifests: set[str] = set()
        for version in versions:
            self.contents.add(replace(version, compacted=None).content)
            if version.fingerprint:
                self.code.add(version.fingerprint.parts.get("code"))
            self.objects.update(version.imports)
            if version.ledger:
                self.versions([version.ledger.entries])
            if version.basis:
                self._bases.update(key for ids in version.basis.inputs.values() for key in ids)
            manifests.update(manifest.id for manifest in version.all_manifests)
        for _, manifest in self._new(manifests, Manifest):
            self.files |= {f.path: FileSummary(f.path, f.size, f.checksum) for f in manifest.files}

    def bases(self) -> None:
        """Mark the objects in the bases of all marked tables. It must be the last call."""
        keys = list(self._bases)
        for start in range(0, len(keys), _OBJECTS_AT_ONCE):
            bodies = self._store.catalog.objects(keys[start : start + _OBJECTS_AT_ONCE])
            self.objects.update(bodies)
            tables = (decode(b, TableVersion) for b in bodies.values() if is_a(b, TableVersion))
            self.objects.update(each.id for table in tables for each in table.manifests)

    def _new(self, keys: Iterable[str], kind: type[T]) -> Iterator[tuple[str, T]]:
        new = list({key for key in keys if key not in self.objects})
        self.objects.update(new)
        for start in range(0, len(new), _OBJECTS_AT_ONCE):
            yield from self._store.load(new[start : start + _OBJECTS_AT_ONCE], kind).items()


def needed_commits(commits: dict[str, Commit], tips: list[str], horizon: float) -> set[str]:
    """The commits whose tables `gc --older-than` must keep.

    These are the tips, every commit that was a tip at some time since `horizon`, and the merge
    bases of any two needed commits, which a later merge may have to read.
    """
    if not horizon:
        return set(commits)
    needed = set(tips)
    #: For each commit, the needed ones that reach it through each of its children, as bits.
    ways: defaultdict[str, list[int]] = defaultdict(list)
    bits = (1 << index for index in count())
    for key, commit in sorted(commits.items(), key=lambda item: -item[1].depth):
        reached = reduce(or_, own := ways.pop(key, []), 0)
        if key in needed or reached not in own:
            needed.add(key)
            reached |= next(bits)
        for parent in commit.parents:
            ways[parent].append(reached)
        if datetime.fromisoformat(commit.time).timestamp() >= horizon:
            needed.update(commit.parents)
    return needed
