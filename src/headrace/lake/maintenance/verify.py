"""`lake verify`: checking every object and data file, and finding how to recover damaged tables."""

import shlex
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct

from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.core.results import Listener, VerifyProgress
from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import Commit, Entry, Manifest, Result, TableVersion, Tree
from headrace.lake.lake import Lake
from headrace.lake.storage.checksums import FileSummary, fault_of
from headrace.lake.storage.interface import in_parallel
from headrace.lake.store import object_id
from headrace.lake.versioning.ancestry import ancestry
from headrace.lake.versioning.snapshot import Snapshot

T = TypeVar("T")

_OBJECTS_AT_ONCE = 2_000


class DamagedTable(Struct, frozen=True):
    table: str
    #: The branch or tag whose tip is affected. None if only earlier commits are.
    ref: str | None
    #: What is wrong with each file or object.
    faults: tuple[str, ...]
    #: The newest commit of that ref in which the table is whole.
    last_whole: str | None = None
    #: The command that reverts the table to that version, or drops it if there is none.
    command: str | None = None


class Verified(Struct, frozen=True):
    whole: bool
    objects: int
    files: int
    bytes: int
    #: The files of format 1, of which only the size could be checked.
    without_checksum: int
    tables: tuple[DamagedTable, ...]
    #: What is wrong with each object of the catalog, whether or not a table is affected.
    catalog: tuple[str, ...]


def verify(lake: Lake, listener: Listener) -> Verified:
    """Check a whole lake. Writers can go on meanwhile, and only `gc` waits."""
    with lake.store.catalog.gate():
        return _Verifier(lake, listener).run()


class _Verifier:
    def __init__(self, lake: Lake, listener: Listener) -> None:
        self._lake, self._catalog, self._listener = lake, lake.store.catalog, listener
        self._refs = self._catalog.refs()
        self._ids = set(self._catalog.object_times())
        self._seen: set[str] = set()
        #: By an object's id or a file's path.
        self._faults: dict[str, str] = {}
        #: The names that each table version has had.
        self._names: defaultdict[str, set[TableName]] = defaultdict(set)
        #: The objects of each version, and the files of each manifest.
        self._parts: dict[str, list[str]] = {}
        self._files: dict[str, FileSummary] = {}

    def run(self) -> Verified:
        self._walk_tables(self._walk_commits())
        self._read(self._ids, object)
        catalog = tuple(sorted(self._faults.values()))
        self._check_files()
        files, tables = self._files.values(), self._damaged_tables()
        self._forget_results()
        return Verified(
            not self._faults,
            len(self._ids),
            len(files),
            sum(file.size for file in files),
            sum(not file.checksum for file in files),
            tables,
            catalog,
        )

    def _read(self, keys: Iterable[str], kind: type[T]) -> dict[str, T]:
        """Check the objects that were not yet seen, and return the undamaged ones."""
        new, found = list(set(keys) - self._seen), {}
        self._seen.update(new)
        for start in range(0, len(new), _OBJECTS_AT_ONCE):
            bodies = self._catalog.objects(batch := new[start : start + _OBJECTS_AT_ONCE])
            for key in batch:
                if key not in bodies:
                    self._faults[key] = f"object {key} is missing"
                elif object_id(bodies[key]) != key:
                    self._faults[key] = f"object {key} is altered"
                else:
                    found[key] = decode(bodies[key], kind)
        return found

    def _walk_commits(self) -> set[str]:
        """Check all commits, and return their trees, except those that `gc` may have dropped."""
        commits = self._read(self._refs.values(), Commit)
        trees = {commit.tree for commit in commits.values()}
        while commits:
            named = (key for c in commits.values() for key in (c.namespaces, *c.checks.values()))
            self._read(named, object)
            trees.update(each.tree for each in commits.values() if each.tree in self._ids)
            commits = self._read((key for each in commits.values() for key in each.parents), Commit)
        return trees

    def _walk_tables(self, trees: set[str]) -> None:
        while nodes := self._read(trees, Tree).values():
            for entry in (entry for node in nodes for entry in node.entries.values()):
                self._names[entry.version].add(entry.name)
            trees = {child for node in nodes for child in node.children.values()}
        manifests: set[str] = set()
        for key, version in self._read(self._names, TableVersion).items():
            manifests.update(own := [manifest.id for manifest in version.all_manifests])
            self._parts[key] = [*own, *version.imports]
            self._read(version.imports, object)
        for key in manifests:  # One at a time, as their statistics are large.
            for manifest in self._read([key], Manifest).values():
                self._parts[key] = [file.path for file in manifest.files]
                self._files |= {
                    f.path: FileSummary(f.path, f.size, f.checksum) for f in manifest.files
                }

    def _check_files(self) -> None:
        storage, files, lock = self._lake.storage, self._files, threading.Lock()
        total, count, size = sum(file.size for file in files.values()), 0, 0

        def check(path: str) -> None:
            nonlocal count, size
            if fault := fault_of(storage, files[path]):
                self._faults[path] = f"{storage.location(path)} {fault}"
            with lock:
                count, size = count + 1, size + files[path].size
                self._listener(VerifyProgress(count, len(files), size, total))

        in_parallel(check, files)

    def _faults_in(self, key: str) -> list[str]:
        if key in self._faults:
            return [self._faults[key]]
        return [fault for part in self._parts.get(key, ()) for fault in self._faults_in(part)]

    def _damaged_tables(self) -> tuple[DamagedTable, ...]:
        versions: defaultdict[TableName, dict[str, list[str]]] = defaultdict(dict)
        for key, names in self._names.items() if self._faults else ():
            for name in names if (faults := self._faults_in(key)) else ():
                versions[name][key] = faults
        found = []
        for name, hit in sorted(versions.items(), key=lambda item: item[0].key):
            earlier = {fault for faults in hit.values() for fault in faults}
            for ref, tip in self._refs.items():
                if (entry := self._entry(tip, name)) and entry.version in hit:
                    found.append(self._with_recovery(name, ref, hit[entry.version]))
                    earlier -= set(hit[entry.version])
            if earlier:
                found.append(DamagedTable(str(name), None, tuple(sorted(earlier))))
        return tuple(found)

    def _entry(self, commit: str, name: TableName) -> Entry | None:
        with suppress(LakeError):  # Its tree is damaged, or `gc` has dropped it.
            return Snapshot(self._lake.store, commit).entry(name)
        return None

    def _with_recovery(self, name: TableName, ref: str, faults: list[str]) -> DamagedTable:
        kind, _, short = ref.partition("/")
        whole = self._last_whole(name, self._refs[ref])
        action = ["revert", str(name), "--from", f"@{whole[:12]}"] if whole else ["rm", str(name)]
        command = shlex.join(["headrace", "table", *action, "--branch", short])
        return DamagedTable(
            str(name), short, tuple(faults), whole, command if kind == "branch" else None
        )

    def _last_whole(self, name: TableName, tip: str) -> str | None:
        with suppress(LakeError):  # A damaged commit hides those before it.
            for commit in ancestry(Snapshot(self._lake.store, tip)):
                if (entry := self._entry(commit.id, name)) and not self._faults_in(entry.version):
                    return commit.id
        return None

    def _forget_results(self) -> None:
        """Drop the reusable results that have damaged files, so that no build publishes them."""
        store = self._lake.store
        for key, result in store.recall_all("result", Result).items() if self._faults else ():
            manifests = result.table.manifests if isinstance(result.table, TableVersion) else ()
            if any(self._faults_in(manifest.id) for manifest in manifests):
                store.record("result", key, None)
        with suppress(LakeError):  # Nothing builds on a read-only lake.
            store.flush()
