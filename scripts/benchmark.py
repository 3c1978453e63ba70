"""Time Headrace. With no name, it runs every scenario but `years`.

python scripts/benchmark.py branch merge
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import click
import exporting
import importing
import increments
import loading
import scaling
import sql_endpoint
from timing import Bench, Results, Timing, timed

import headrace
from headrace.core.results import NodeResult

REPEATS = 30


def branch(bench: Bench) -> Results:
    create = bench.large.create_branch
    yield "create_branch", [timed(partial(create, f"b{n}")) for n in range(REPEATS)]


def commit(bench: Bench) -> Results:
    client = bench.large
    yield "delete_table", [timed(partial(client.delete_table, f"t{n}")) for n in range(REPEATS)]
    calls = (partial(client.import_files, f"t{n}", bench.row(n)) for n in range(REPEATS))
    yield "import_files, one row", list(map(timed, calls))


def merge(bench: Bench) -> Results:
    client = bench.large

    def three_way(method: Callable[[str], object], n: int) -> Timing:
        for name, number in (("side", 2 * n), ("main", 2 * n + 1)):
            client.import_files(f"on_{name}", bench.row(number), mode="replace", branch=name)
        timing = timed(partial(method, "side"))
        client.delete_branch("side")
        return timing

    yield "merge_branch", [three_way(client.merge_branch, n) for n in range(REPEATS)]
    yield "merge, with stale models", [three_way(client.merge, n) for n in range(REPEATS)]


def append(bench: Bench) -> Results:
    append = partial(bench.client("appends").import_files, "t", mode="append")
    timings = [timed(partial(append, bench.row(n))) for n in range(bench.size // 10)]
    yield f"the first {REPEATS}", timings[:REPEATS]
    yield f"the last {REPEATS} of {len(timings):,}", timings[-REPEATS:]


def ray(bench: Bench) -> Results:
    """From one node's end to the next one's, in a chain. The first few warm the workers up."""
    models = {
        "sql": "SELECT n + 1 AS n FROM m{before}",
        "py": "from headrace import *\n@model()\ndef m{n}(t=Model('m{before}')): return t",
    }
    for kind, text in models.items():
        (root := bench.root / f"chain_{kind}").mkdir()
        (root / "headrace.toml").write_text('name = "chain"')
        (root / "m0.sql").write_text("SELECT 0 AS n")
        for n in range(1, 3 * REPEATS):
            (root / f"m{n}.{kind}").write_text(text.format(n=n, before=n - 1))
        for executor in ("local", "ray"):
            ends: list[Timing] = []

            def note(event: object, ends: list[Timing] = ends) -> None:
                if isinstance(event, NodeResult):
                    ends.append(Timing(time.perf_counter(), time.process_time()))

            headrace.Client(root, listener=note).build(cache=False, executor=executor)
            steps = [Timing(b.wall - a.wall, b.cpu - a.cpu) for a, b in pairwise(ends[REPEATS:])]
            yield f"a .{kind} model, {executor}", steps


SCENARIOS = {
    each.__name__: each
    for each in (
        branch,
        commit,
        merge,
        append,
        ray,
        sql_endpoint.endpoint,
        *scaling.SCENARIOS,
        importing.imports,
        *loading.SCENARIOS,
        *exporting.SCENARIOS,
        *increments.SCENARIOS,
    )
}
#: These take a quarter of an hour, and run only when they are named.
SLOW = {"years"}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option(
    "--size",
    type=click.IntRange(REPEATS),
    default=10_000,
    show_default=True,
    help="The number of tables and of commits. The other sizes are in proportion.",
)
def main(names: tuple[str, ...], size: int) -> None:
    click.echo(f"{'scenario':<12}{'median of':<56}{'wall ms':>10}{'CPU ms':>10}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), size)
        for name in names or [each for each in SCENARIOS if each not in SLOW]:
            for title, timings in SCENARIOS[name](bench):
                wall, cpu = (1000 * statistics.median(each) for each in zip(*timings, strict=True))
                click.echo(f"{name:<12}{title:<56}{wall:>10.1f}{cpu:>10.1f}")


if __name__ == "__main__":
    main()
