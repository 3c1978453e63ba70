"""Runs that have ended, or are going on."""

from msgspec import Struct

from headrace.client.arguments import first
from headrace.client.base import ClientBase
from headrace.core.errors import Problem
from headrace.core.results import CheckResult, NodeResult
from headrace.lake.format.objects import Text
from headrace.lake.format.records import JournalEntry, RunRecord, RunReport
from headrace.lake.run_records import all_runs, find_run, journal_of


class RunDetails(Struct, frozen=True):
    """A run's results are empty until it ends. Meanwhile, its log shows its progress."""

    run: RunRecord
    nodes: tuple[NodeResult, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    problems: tuple[Problem, ...] = ()
    #: By id, the code of each node that ran, as it was written.
    code: dict[str, str] = {}


def get_runs(
    self: ClientBase, *, branch: str | None = None, limit: int | None = None
) -> list[RunRecord]:
    """Newest first, of every branch unless one is named."""
    with self._workspace.reading() as opened:
        runs = all_runs(opened.lake.store)
    return list(first((run for run in runs if branch in (None, run.branch)), limit))


def get_run(self: ClientBase, run_id: str = "last") -> RunDetails:
    with self._workspace.reading() as opened:
        store = opened.lake.store
        run = find_run(store, run_id)
        if not (report := store.recall("report", run.id, RunReport)):
            return RunDetails(run)
        texts = store.get_all(list(report.code.values()), Text)
    code = {key: each.text for key, each in zip(report.code, texts, strict=True)}
    result = report.result
    return RunDetails(run, result.nodes, result.checks, result.problems, code)


def get_run_logs(self: ClientBase, run_id: str = "last") -> list[JournalEntry]:
    """When each node started and ended, and what it printed."""
    with self._workspace.reading() as opened:
        return journal_of(opened.lake.store, find_run(opened.lake.store, run_id).id)
