"""Kill builds, merges and `gc` at random moments, and check the lake after each kill.

python scripts/crashes.py --kills 200
"""

import multiprocessing
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from itertools import count, cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import click

import headrace

MODELS = {
    "parts.sql": "-- headrace: partitioned_by=p\nSELECT n, range % 4 p FROM number, range(1000)",
    "seen.sql": "MODEL (materialized view); SELECT n FROM parts",
    "builds.sql": "-- headrace: materialization_strategy=APPEND\nSELECT max(n) n FROM seen",
}
#: It reads every file of a commit.
STATE = """
    SELECT (SELECT list(n ORDER BY n) FROM builds), (SELECT list(n ORDER BY n) FROM events),
        (FROM number), (SELECT sum(n)::BIGINT FROM seen)
"""
#: Loaded before a process starts its work, so that no kill is spent on start-up.
PRELOADED = [
    *("headrace.client", "headrace.compiler.compile", "headrace.project.loading"),
    *("headrace.runner.load_build_commit", "headrace.engine.arrow", "headrace.planner.selection"),
]


class State(NamedTuple):
    builds: list[int]
    events: list[int]


class Trial:
    """Each `before_` method prepares for one call, and gives what main holds if the call ends."""

    def __init__(self, root: Path, lake: str) -> None:
        self.root, self.lake, self._numbers = root, lake, count(1)
        self.client = headrace.Client(root, lake=lake)
        self.client.create_namespace("public", if_not_exists=True)
        if list(self.client.get_tables()) or len(list(self.client.get_branches())) > 1:
            raise click.UsageError("The lake must be empty, as its history will be dropped.")
        for name, text in (MODELS | {"headrace.toml": 'name = "crashes"'}).items():
            (root / name).write_text(text)
        self._append("main")
        self._edit()
        self.client.build()

    def state(self, ref: str = "main") -> State:
        builds, events, number, total = self.client.query(STATE, ref=ref).to_pylist()[0].values()
        assert (number, total) == (builds[-1], builds[-1] * 1000), f"{ref} mixes two builds"
        return State(builds, events)

    def before_build(self) -> State:
        now = self.state()
        return now._replace(builds=[*now.builds, self._edit()])

    def before_merge(self) -> State:
        self.client.delete_branch("side", if_exists=True, discard="*")
        theirs = self._append("side")
        self._append("main")
        now = self.state()
        return now._replace(events=sorted([*now.events, theirs]))

    def before_gc(self) -> State:
        self._edit()
        self.client.build()
        return self.state()

    def check(self, old: str, new: State) -> str:
        """Whether main is at the `old` commit or the `new` one. All history must be whole."""
        tip = next(self.client.get_commits())
        if tip.hash != old:
            assert tip.parents[0] == old and self.state() == new, "main is at neither commit"
        for branch in self.client.get_branches():
            self.state(branch.name)
        for commit in self.client.get_commits():
            if self.client.has_table("builds", commit.ref):
                self.state(str(commit.ref))
        return "old" if tip.hash == old else "new"

    def _edit(self) -> int:
        (self.root / "number.sql").write_text(f"SELECT {(n := next(self._numbers))} n")
        return n

    def _append(self, branch: str) -> int:
        (file := self.root / "event.csv").write_text(f"n\n{(n := next(self._numbers))}\n")
        self.client.import_files("events", file, mode="append", branch=branch)
        return n


CALLS: dict[str, Callable[[headrace.Client], object]] = {
    "build": lambda client: client.build(),
    "merge": lambda client: client.merge("side"),
    "gc": lambda client: client.gc(older_than="0", grace="0"),
}


def work(root: Path, lake: str, call: str, parent: Connection) -> None:
    """Tell the parent when the call begins, and how long it took."""
    client = headrace.Client(root, lake=lake)
    parent.send(None)
    began = time.perf_counter()
    CALLS[call](client)
    parent.send(time.perf_counter() - began)


def attempt(trial: Trial, call: str, delay: float | None) -> float | None:
    """The seconds that a call took, or None if it was killed first."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(trial.root, trial.lake, call, theirs))
    process.start()
    theirs.close()
    with ours:
        ours.recv()
        if delay is not None:
            time.sleep(delay)
            process.kill()
        process.join()
        try:
            return float(ours.recv())
        except EOFError:
            assert process.exitcode == -9, f"the {call} failed"
            return None


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True, help="Those within a call count.")
@click.option("--seed", default=0, show_default=True)
@click.option("--lake", help="An empty lake, in place of a temporary one.")
def main(kills: int, seed: int, lake: str | None) -> None:
    chance, seconds, found = random.Random(seed), dict[str, float](), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), lake or f"{folder}/.headrace")
        for _, call in zip(range(kills), cycle(CALLS)):
            while True:
                new = getattr(trial, f"before_{call}")()
                old = trial.client.get_branch("main").hash
                delay = (
                    chance.triangular(0, seconds[call], seconds[call]) if call in seconds else None
                )
                took = attempt(trial, call, delay)
                where = trial.check(old, new)
                if took is None:
                    break
                assert trial.state() == new, f"the {call} ended without its result"
                seconds[call] = took
            found[call, where] += 1
            seconds[call] *= 1.1  # Until one ends first, so that kills reach the commit too.
            if call == "gc":  # What a killed one left must not stop the next.
                CALLS[call](trial.client)
    click.echo(f"{'killed in':<10}{'at the old commit':>20}{'at the new commit':>20}")
    for call in CALLS:
        click.echo(f"{call:<10}{found[call, 'old']:>20}{found[call, 'new']:>20}")
    click.echo(f"The lake was whole after each of {found.total()} kills.")


if __name__ == "__main__":
    main()
