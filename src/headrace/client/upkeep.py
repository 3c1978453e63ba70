"""Keeping a lake small and quick."""

from datetime import timedelta
from functools import partial

from msgspec import Struct

from headrace.client.tables import found_table
from headrace.client.values import RefLike, TableLike
from headrace.client.workspace import Workspace
from headrace.core.errors import LakeError
from headrace.core.units import seconds_in
from headrace.lake.format.objects import TableVersion
from headrace.lake.maintenance.gc import Collected, collect
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import Note
from headrace.lake.versioning.merge import publish
from headrace.runner.publish.merge_checks import RowReferee


class Compacted(Struct, frozen=True):
    table: str
    branch: str
    commit: str
    files_before: int
    files_after: int


class Upkeep(Workspace):
    def compact_table(self, table: TableLike, branch: RefLike = None) -> Compacted:
        """Join a table's small files in a new commit. No model that reads it is built again."""
        from headrace.engine.session import Session
        from headrace.write.writes import compact

        if not self._has_lake(config := self._config()):
            raise self._no_lake(config)
        with self._working() as visit, visit.lake.storage.scratch() as scratch:
            base = refs.existing(visit.lake.store, target := visit.branch(branch))
            name, old = found_table(visit, table, target, base)
            if old.view:
                raise LakeError(f"{name} is a {old.kind}, and has no files to compact.")
            with Session(visit.lake, base.get, config.root, config.timezone, scratch) as session:
                new = session.interruptibly(partial(compact, session, old, name))
            referee = RowReferee(visit.lake, config)
            tip = publish(target, base, {name: new}, Note(f"Compact {name}"), referee)
            if tip.get(name) != new:
                raise LakeError(f"Another writer changed {name} meanwhile. Run the command again.")
        return Compacted(str(name), target, tip.id, _file_count(old), _file_count(new))

    def gc(
        self,
        *,
        older_than: str | timedelta | None = None,
        grace: str | timedelta = "24h",
        dry_run: bool = False,
    ) -> Collected:
        """Remove the files and objects that no branch, tag or run needs.

        Args:
            older_than: Also drop the tables of commits that were replaced longer ago, as in `30d`.
                The newest commit of each ref stays, and so does any where two refs parted.
                By default, the project file's `keep_history`.
            grace: How long to keep what was in use, for the queries that still read it.
            dry_run: Only measure.
        """
        with self._reading() as visit:
            limit = visit.config.keep_history if older_than is None else older_than
            horizon = None if limit is None else _seconds(limit)
            if not dry_run:
                visit.lake.check_writable()
                self._secure(visit.config, visit.lake)
            return collect(visit.lake, horizon, _seconds(grace), dry_run)


def _seconds(span: str | timedelta) -> float:
    return seconds_in(span if isinstance(span, str) else f"{span.total_seconds():f}s")


def _file_count(version: TableVersion) -> int:
    return sum(manifest.files for manifest in version.manifests)
