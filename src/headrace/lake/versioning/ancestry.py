"""Walking from commits to their ancestors."""

import heapq
from collections.abc import Iterator

from headrace.lake.versioning.snapshot import Snapshot

_LEFT, _RIGHT, _BEHIND = 1, 2, 4


def ancestry(tip: Snapshot) -> Iterator[Snapshot]:
    """A commit and all that leads to it, newest first."""
    pending, seen = [tip], {tip.id}
    while pending:
        pending.sort(key=lambda each: (each.commit.time, each.commit.depth))
        yield (snapshot := pending.pop())
        pending += [Snapshot(tip.store, key) for key in snapshot.commit.parents if key not in seen]
        seen.update(snapshot.commit.parents)


def merge_bases(left: Snapshot, right: Snapshot) -> list[Snapshot]:
    """The common ancestors that lead to no other one. It reads only as far back as they lie."""
    marks: dict[str, int] = {}
    pending: list[tuple[int, str]] = []

    def mark(key: str, sides: int) -> None:
        if key not in marks:
            heapq.heappush(pending, (-Snapshot(left.store, key).commit.depth, key))
        marks[key] = marks.get(key, 0) | sides

    mark(left.id, _LEFT)
    mark(right.id, _RIGHT)
    bases = []
    while any(not marks[key] & _BEHIND for _, key in pending):
        snapshot = Snapshot(left.store, heapq.heappop(pending)[1])
        sides = marks[snapshot.id]
        if sides == _LEFT | _RIGHT:
            bases.append(snapshot)
            sides |= _BEHIND
        for parent in snapshot.commit.parents:
            mark(parent, sides)
    return bases


def leads_to(earlier: Snapshot, later: Snapshot) -> bool:
    return [base.id for base in merge_bases(earlier, later)] == [earlier.id]
