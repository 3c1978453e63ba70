"""When each branch moved to each commit, by which `main@2026-03-01` is answered.

The commits' own times cannot tell: a fast-forward brings in commits that were made days before.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from headrace.core.errors import LakeError, NotFoundError
from headrace.lake.format.decoding import decode
from headrace.lake.format.records import BranchMove, RunRecord
from headrace.lake.store import Store
from headrace.lake.versioning.ancestry import ancestry
from headrace.lake.versioning.snapshot import Snapshot


def key_prefix(branch: str) -> str:
    """How the keys of a branch's records begin. In a record of a move, the new commit follows."""
    return f"{branch} "


def tip_at(branch: str, tip: Snapshot, written: str) -> Snapshot:
    """The commit that a branch had at a time in ISO 8601, which is in UTC unless it has a zone."""
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise LakeError(
            f'"{written}" is not a time such as 2026-03-01, 2026-03-01T09:00 or '
            "2026-03-01T09:00+01:00."
        ) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if moment >= datetime.now(UTC):
        return tip
    prefix, commit = key_prefix(branch), tip.id
    moves = tip.store.recall_all("moved", BranchMove, prefix)
    while move := moves.get(prefix + commit):
        if datetime.fromisoformat(move.time) <= moment:
            return Snapshot(tip.store, commit)
        if not move.before:
            raise _too_early(branch, moment, move.time)
        commit = move.before
    return _inferred(branch, Snapshot(tip.store, commit), moment)


def tips_since(store: Store, since: float) -> Iterator[str]:
    """The commits that a branch has left since that time."""
    for record in store.catalog.scan("moved"):
        move = decode(record.body, BranchMove)
        if move.before and datetime.fromisoformat(move.time).timestamp() >= since:
            yield move.before


def _inferred(branch: str, later: Snapshot, moment: datetime) -> Snapshot:
    """Format 1 recorded no moves. The newest commit by then was the tip if a run found it so."""
    for snapshot in ancestry(later):
        commit = snapshot.commit
        if datetime.fromisoformat(commit.time) <= moment:
            if any(
                (run.branch, run.commit) == (branch, snapshot.id)
                and datetime.fromisoformat(run.started) <= moment
                for run in later.store.recall_all("run", RunRecord).values()
            ):
                return snapshot
            raise NotFoundError(
                f"The lake did not yet record where {branch} stood at {_shown(moment)}. Its newest "
                f"commit from before then is @{snapshot.id[:12]}, which may have been merged later."
            )
    raise _too_early(branch, moment, commit.time)


def _too_early(branch: str, moment: datetime, began: str) -> NotFoundError:
    return NotFoundError(
        f"There was no branch {branch} at {_shown(moment)}. "
        f"It began at {_shown(datetime.fromisoformat(began).astimezone(UTC))}."
    )


def _shown(moment: datetime) -> str:
    return f"{moment.isoformat(' ', 'seconds')[:19]} {moment.tzname()}"
