"""Walking the commit graph: ancestors and merge bases."""

import heapq
from collections.abc import Iterator

from headrace.lake.versioning.snapshot import Snapshot

_LEFT, _RIGHT, _BEHIND = 1, 2, 4


def ancestry(tip: Snapshot) -> Iterator[Snapshot]:
    """A commit and all its ancestors, newest first."""
    pending, seen = [tip], {tip.id}
    while pending:
        pending.sort(key=lambda each: (each.commit.time, each.commit.depth))
        yield (snapshot := pending.pop())
        pending += [Snapshot(tip.store, key) for key in snapshot.commit.parents if key not in seen]
        seen.update(snapshot.commit.parents)


def merge_bases(left: Snapshot, right: Snapshot) -> list[Snapshot]:
    """The nearest common ancestors, as `git merge-base --all` finds them.

    The walk goes back from both sides, deepest commit first, and flags each commit with the sides
    that reach it. It stops once all that is left lies behind a common ancestor.
    """
    flags: dict[str, int] = {}
    pending: list[tuple[int, str]] = []

    def flag(key: str, sides: int) -> None:
        if key not in flags:
            heapq.heappush(pending, (-Snapshot(left.store, key).commit.depth, key))
        flags[key] = flags.get(key, 0) | sides

    flag(left.id, _LEFT)
    flag(right.id, _RIGHT)
    bases = []
    while any(not flags[key] & _BEHIND for _, key in pending):
        snapshot = Snapshot(left.store, heapq.heappop(pending)[1])
        sides = flags[snapshot.id]
        if sides == _LEFT | _RIGHT:
            bases.append(snapshot)
            sides |= _BEHIND
        for parent in snapshot.commit.parents:
            flag(parent, sides)
    return bases


def leads_to(earlier: Snapshot, later: Snapshot) -> bool:
    """Whether `earlier` is `later` or one of its ancestors."""
    return [base.id for base in merge_bases(earlier, later)] == [earlier.id]
