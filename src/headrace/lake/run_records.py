"""The stored record, report and log of each run."""

from collections import Counter
from datetime import UTC, datetime

from msgspec.structs import replace

from headrace.core.errors import NotFoundError
from headrace.lake.format.records import JournalEntry, RunRecord, RunReport
from headrace.lake.store import Store
from headrace.lake.versioning.commits import author, timestamp


def restarted(run: RunRecord, run_id: str) -> RunRecord:
    """A record like this one for a run that starts now."""
    return replace(run, id=run_id, author=author(), started=timestamp())


def record_end(store: Store, run: RunRecord, report: RunReport, tables: str) -> None:
    """Store a run's final record and its report."""
    result, took = report.result, datetime.now(UTC) - datetime.fromisoformat(run.started)
    seconds = round(took.total_seconds(), 3)
    counts = dict(Counter(node.status for node in result.nodes))
    ended = replace(run, status=result.status, seconds=seconds, counts=counts)
    store.record("run", run.id, replace(ended, commit=result.commit, tables=tables))
    store.record("report", run.id, replace(report, result=replace(result, seconds=seconds)))


def all_runs(store: Store, prefix: str = "") -> list[RunRecord]:
    """The runs whose ids have this prefix, newest first.

    One that is recorded as running but holds no lease has lost its process, and is `interrupted`.
    """
    live = set(store.catalog.leases())
    runs = store.recall_all("run", RunRecord, prefix).values()
    live.update(store.catalog.leases())  # One may have begun or ended in between.
    found = (
        replace(run, status="interrupted")
        if run.status == "running" and run.id not in live
        else run
        for run in runs
    )
    return sorted(found, key=lambda run: run.started, reverse=True)


def find_run(store: Store, run_id: str) -> RunRecord:
    """The run with this id, or the newest for `last`."""
    if run_id.isprintable():
        for run in all_runs(store, "" if run_id == "last" else run_id):
            if run_id in (run.id, "last"):
                return run
    raise NotFoundError(f'The lake has no run "{run_id}". `headrace runs ls` lists them.')


def journal_of(store: Store, run_id: str) -> list[JournalEntry]:
    pages = store.recall_all("journal", list[JournalEntry], f"{run_id} ")
    return [entry for page in pages.values() for entry in page]
