"""Compaction and garbage collection."""

from datetime import timedelta

from headrace.client.base import ClientBase
from headrace.core.units import seconds_in
from headrace.lake.maintenance.gc import Collected, collect
from headrace.pipeline.lake_info import RefLike, TableLike
from headrace.runner import compaction
from headrace.runner.compaction import Compacted


def compact_table(self: ClientBase, table: TableLike, branch: RefLike = None) -> Compacted:
    """Join a table's small files in a new commit. No model that reads it is built again."""
    return compaction.compact_table(self._workspace, table, branch)


def gc(
    self: ClientBase,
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
    with self._workspace.reading() as opened:
        limit = opened.config.keep_history if older_than is None else older_than
        horizon = None if limit is None else _seconds(limit)
        if not dry_run:
            opened.lake.check_writable()
            self._workspace.protect_from_git(opened.config, opened.lake)
        return collect(opened.lake, horizon, _seconds(grace), dry_run)


def _seconds(span: str | timedelta) -> float:
    return seconds_in(span if isinstance(span, str) else f"{span.total_seconds():f}s")
