"""The commits that changed a table, with its rows and its build time in each."""

from collections.abc import Iterator

from msgspec import Struct

from headrace.core.names import TableName, fold
from headrace.core.results import NodeResult
from headrace.lake.format.objects import TableVersion
from headrace.lake.format.records import RunReport
from headrace.lake.versioning.snapshot import Snapshot

_MOST_COMMITS = 2000


class TableRevision(Struct, frozen=True):
    commit: str
    time: str
    message: str
    #: None for a view.
    rows: int | None
    run_id: str | None
    #: How long its model took. None if that run did not build it, or is forgotten.
    seconds: float | None


def revisions(tip: Snapshot, name: TableName, node: str | None) -> Iterator[TableRevision]:
    """Newest first. Through a merge, it follows the side that the table's rows came from.

    `node` is the id of its model, which is needed only if the table has another name.
    """
    commit, version = tip, tip.get(name)
    for _ in range(_MOST_COMMITS):
        if not version:
            return
        parents = (Snapshot(tip.store, each) for each in commit.commit.parents)
        earlier = [(each, each.get(name)) for each in parents if not each.is_expired]
        same = [pair for pair in earlier if pair[1] and pair[1].content == version.content]
        if not same:
            yield _revision(commit, version, name, node)
        if not earlier:
            return
        commit, version = (same or earlier)[0]


def _revision(
    snapshot: Snapshot, version: TableVersion, name: TableName, node: str | None
) -> TableRevision:
    commit, seconds = snapshot.commit, None
    if commit.run_id and (report := snapshot.store.recall("report", commit.run_id, RunReport)):
        result = _result(report, name, node) if version.fingerprint else None
        seconds = result.seconds if result and result.status == "built" else None
    subject = commit.message.partition("\n")[0]
    return TableRevision(snapshot.id, commit.time, subject, version.rows, commit.run_id, seconds)


def _result(report: RunReport, name: TableName, node: str | None) -> NodeResult | None:
    results = {fold(each.id): each for each in report.result.nodes}
    guesses = (f"{kind}:{each}" for each in (name, name.name) for kind in ("model", "seed"))
    return next(filter(None, map(results.get, map(fold, [node] if node else guesses))), None)
