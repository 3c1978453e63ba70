"""Garbage collection: mark what refs and records still need, and remove the rest.

Objects are deleted from the catalog before their files, so a crash at worst leaves unused files.
"""

import math
import time

from msgspec import Struct

from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import Ledger, Result, TableVersion
from headrace.lake.format.records import RecordKind, RunRecord, RunReport
from headrace.lake.lake import Lake
from headrace.lake.maintenance.reachability import Reachable, needed_commits
from headrace.lake.storage.checksums import FileSummary
from headrace.lake.storage.interface import StoredFile, is_ephemeral_file
from headrace.lake.versioning.reflog import tips_since
from headrace.pipeline.fingerprint import Fingerprint

DAY = 86_400.0
#: The record of the space that history takes, which is out of date after `gc`.
USAGE: tuple[RecordKind, str] = ("usage", "")
_UNPUBLISHED_RUNS_LAST = 7 * DAY


class Collected(Struct, frozen=True):
    """What `gc` removed and kept. Sizes are of data files, in bytes."""

    dry_run: bool
    removed_files: int
    removed_bytes: int
    #: The commits whose tables were dropped.
    expired_commits: int
    #: What the newest commits of branches and tags hold.
    current_bytes: int
    #: What only earlier commits hold.
    history_bytes: int
    #: What is kept for now: for failed runs, for live ones, and for having been in use lately.
    waiting_bytes: int
    #: The limit on history that was applied, in seconds.
    older_than: float | None = None


def collect(lake: Lake, older_than: float | None, grace: float, dry_run: bool) -> Collected:
    """Run `gc`. It drops history beyond `older_than` seconds, if that is given.

    Whatever was written or was a ref's tip in the last `grace` seconds is kept.
    """
    catalog = lake.store.catalog
    with catalog.gate(exclusive=not dry_run):
        collector = _Collector(lake, older_than, grace)
        files = lake.storage.listing("data")
        current, committed = (
            sum(f.size for f in files if f.name in held) for held in collector.mark()
        )
        dead = [file for file in files if collector.is_dead(file)]
        shared = collector.dead_shared()
        if not dry_run:
            catalog.forget(
                collector.dead_objects(), dict.fromkeys(collector.dropped), collector.cutoff
            )
    if not dry_run:
        lake.storage.remove([file.name for file in dead] + collector.dead_metadata())
        lake.storage.remove(shared)
        with lake.storage.scratch():  # Making one clears away those of killed writers.
            pass
    removed = sum(file.size for file in dead)
    waiting = sum(file.size for file in files) - removed - committed
    return Collected(
        dry_run,
        len(dead),
        removed,
        collector.expired,
        current,
        committed - current,
        waiting,
        older_than,
    )


def reachable(lake: Lake) -> tuple[set[str], dict[str, FileSummary]]:
    """The objects and files that any ref or record leads to. The caller holds the gate."""
    collector = _Collector(lake, None, math.inf)
    collector.mark()
    return collector.live.objects, collector.live.files


class _Collector:
    def __init__(self, lake: Lake, older_than: float | None, grace: float) -> None:
        self._lake, self._catalog = lake, lake.store.catalog
        now, busy_since = self._catalog.clock_lead() + time.time(), lake.busy_since()
        self._is_busy = bool(self._catalog.leases())
        #: Whatever was written, or was some ref's tip, since then is kept.
        self.cutoff = min(now - grace, busy_since)
        # A live run's new files are known only by their times, and a store's clock may be far out.
        is_elsewhere = lake.location and lake.location.data
        self._files_from = min(self.cutoff, busy_since - DAY) if is_elsewhere else self.cutoff
        self._horizon = 0.0 if older_than is None else min(now - older_than, self.cutoff)
        self._runs_from = max(self._horizon, min(now - _UNPUBLISHED_RUNS_LAST, self.cutoff))
        self._times = self._catalog.object_times()
        self.live = Reachable(lake.store)
        self.dropped: list[tuple[str, str]] = [USAGE]
        self.expired = 0

    def mark(self) -> tuple[set[str], set[str]]:
        """Mark all that stays. Returns the files of the refs' tips, and of their whole history."""
        live, tips = self.live, list(self._catalog.refs().values())
        released = self._drop_older("released", self.cutoff)
        history = live.commits(tips)
        live.trees(history[tip].tree for tip in tips)
        current = set(live.files)
        loose = live.commits(released)
        commits = history | loose
        left = tips_since(self._lake.store, self._horizon) if self._horizon else ()
        needed = needed_commits(commits, [*tips, *released, *history.keys() & left], self._horizon)
        whole = {key for key, commit in commits.items() if commit.tree in self._times}
        live.trees(commits[key].tree for key in needed & whole if key in history)
        committed = set(live.files)
        drafts = self._mark_runs({commits[key].run_id for key in needed & whole})
        commits |= live.commits(key for key in drafts if key in self._times)
        roots = (commits[key].tree for key in (*needed, *drafts) if key in commits)
        live.trees(root for root in roots if root in self._times)
        live.recent_trees(key for key, written in self._times.items() if written >= self.cutoff)
        latest = self._lake.store.recall_all("latest", Fingerprint).values()
        ledgers = self._lake.store.recall_all("ledger", Ledger)
        expired = (
            ledgers.keys() - self._drop_older("ledger", self._horizon) if self._horizon else ()
        )
        live.versions(each.entries for key, each in ledgers.items() if key not in expired)
        self._mark_results({each.key for each in latest})
        self._drop_reads(live.code | {each.parts.get("code") for each in latest})
        self.expired = sum(commits[key].tree not in live.objects for key in whole)
        live.bases()
        self._drop_older("passed", self._horizon)
        self._drop_older("audited", self._horizon)
        self.dropped += [
            ("built", key)
            for key, _, written in self._catalog.scan("built")
            if key not in commits and written < self.cutoff
        ]
        return current, committed

    def is_dead(self, file: StoredFile) -> bool:
        return file.name not in self.live.files and file.time < self._files_from

    def dead_objects(self) -> set[str]:
        return self._times.keys() - self.live.objects

    def dead_shared(self) -> list[str]:
        """Ephemeral results that Ray nodes shared. All stay while any run is in progress."""
        files = [] if self._is_busy else self._lake.storage.listing("shared")
        return [file.name for file in files if file.time < self.cutoff]

    def dead_metadata(self) -> list[str]:
        """Iceberg metadata of unmarked versions. A folder's name starts with the content digest."""
        return [
            file.name
            for file in self._lake.storage.listing("iceberg")
            if file.time < self.cutoff
            and file.name.split("/")[1].partition("-")[0] not in self.live.contents
        ]

    def _drop_older(self, kind: RecordKind, since: float) -> list[str]:
        """Drop the records that were written before `since`, and return the keys of the rest."""
        records = self._catalog.scan(kind) if since else []
        self.dropped += [(kind, key) for key, _, written in records if written < since]
        return [key for key, _, written in records if written >= since]

    def _mark_runs(self, named: set[str | None]) -> list[str]:
        """Drop old runs that no commit names, and return the commits of unpublished ones."""
        kept, drafts = set(), []
        for key, body, written in self._catalog.scan("run"):
            run = decode(body, RunRecord)
            if key not in named and written < (self._horizon if run.commit else self._runs_from):
                self.dropped.append(("run", key))
            else:
                kept.add(key)
                drafts += [run.tables] if run.tables and not run.commit else []
        for kind in ("report", "journal"):
            for key, body, written in self._catalog.scan(kind):
                if key.partition(" ")[0] not in kept and written < self.cutoff:
                    self.dropped.append((kind, key))
                elif kind == "report":
                    self.live.objects.update(decode(body, RunReport).code.values())
        return drafts

    def _drop_reads(self, code: set[str | None]) -> None:
        """Drop old records of what Python code read, unless a kept table was built by that code."""
        self.dropped += [
            ("reads", key)
            for key, _, written in self._catalog.scan("reads")
            if written < self._horizon and key.partition(" ")[0] not in code
        ]

    def _mark_results(self, latest: set[str | None]) -> None:
        """Drop reusable results that are no longer wanted, and mark the files of the others.

        All stay while a run is in progress, as it may plan to reuse them. The record of an
        ephemeral result is useful even without its files: it spares the models that read it a
        rebuild.
        """
        lake = self._lake
        cached = {file.name for file in lake.storage.listing("cache")}
        for key, body, written in self._catalog.scan("result"):
            table = decode(body, Result).table
            if isinstance(table, TableVersion) and all(
                each.id in self.live.objects for each in table.all_manifests
            ):
                paths = set()
            else:
                paths = {file.path for file in lake.all_files(table)}
            is_wanted = not paths or self._is_busy or written >= self.cutoff
            if isinstance(table, TableVersion) and table.view:
                is_wanted = self._is_busy or written >= self._horizon or key in latest
            elif all(map(is_ephemeral_file, paths)):
                is_wanted |= written >= self._horizon or paths <= cached or key in latest
            if not is_wanted:
                self.dropped.append(("result", key))
            elif isinstance(table, TableVersion):
                self.live.versions([table])
