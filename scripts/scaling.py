"""Scenarios that time a project at two sizes, through the command and through the client."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import shapes
from shapes import Files
from timing import COMMAND, Bench, Results, run, timed

from headrace import Client


class Step(NamedTuple):
    title: str
    arguments: Sequence[str]
    #: None if only the command can do it.
    call: Callable[[Client], object] | None
    #: What is written before it, for a size.
    files: Callable[[int], Files] = lambda _: {}


def _build(title: str, files: Callable[[int], Files] = lambda _: {}) -> Step:
    return Step(title, ["build"], Client.build, files)


def _query(title: str, sql: str) -> Step:
    return Step(title, ["query", sql], lambda client: client.query(sql))


def _command(title: str, call: Callable[[Client], object] | None = None) -> Step:
    return Step(title, title.split(), call)


def _measure(bench: Bench, share: float, *steps: Step) -> Results:
    """The steps in turn, on a project of `share` times the bench's size, and on a tenth."""
    small = max(int(bench.size * share) // 10, 10)
    lines = []
    for face in ("command", "client"):
        for size in (small, 10 * small):
            with tempfile.TemporaryDirectory(dir=bench.root) as folder:
                client = Client(root := Path(folder))
                for number, step in enumerate(steps):
                    for name, text in {"headrace.toml": 'name = "b"', **step.files(size)}.items():
                        (root / name).parent.mkdir(parents=True, exist_ok=True)
                        (root / name).write_text(text)
                    if face == "command":
                        timing = timed(partial(run, root, COMMAND, *step.arguments))
                    elif step.call:
                        with chdir(root):
                            timing = timed(partial(step.call, client))
                    else:
                        continue
                    lines.append((number, f"{step.title}, {face}, {size:,}", timing))
    return ((title, [timing]) for _, title, timing in sorted(lines, key=lambda line: line[0]))


def chain(bench: Bench) -> Results:
    for kind in ("table", "view", "none"):
        yield from _measure(bench, 0.05, _build(kind, partial(shapes.chain, materialized=kind)))


def columns(bench: Bench) -> Results:
    yield from _measure(bench, 0.1, _build("build", shapes.columns), _query("query", "FROM result"))


def python(bench: Bench) -> Results:
    for kind in ("table", "none"):
        yield from _measure(bench, 0.02, _build(kind, partial(shapes.python, materialized=kind)))


def batches(bench: Bench) -> Results:
    for kind in ("table", "none"):
        yield from _measure(bench, 1000, _build(kind, partial(shapes.batches, materialized=kind)))


def tests(bench: Bench) -> Results:
    test = _command("test", Client.test)
    first = test._replace(files=shapes.unit_tests)
    yield from _measure(bench, 0.1, first, test._replace(title="test again"))


def partitions(bench: Bench) -> Results:
    yield from _measure(
        bench,
        0.5,
        _build("write", shapes.partitions),
        _build("overwrite one", partial(shapes.partitions, only=7)),
        _query("query one", "FROM result WHERE part = 7"),
    )


def project(bench: Bench) -> Results:
    yield from _measure(
        bench,
        0.05,
        _build("build", shapes.layers),
        _command("plan", Client.plan),
        _command("dag --json", Client.dag),
        _command("lineage result", lambda client: client.lineage("result")),
        _command("lineage result.n", lambda client: client.lineage("result.n")),
        _command("audit --no-cache", lambda client: client.audit(cache=False)),
        _build("build an edit", partial(shapes.layers, edition=1)),
        _command("diff main~1 main --rows", lambda c: c.diff("main~1", "main", rows=True)),
        _command("diff main~1 main --format markdown", lambda c: c.diff_report("main~1", "main")),
        _command("show m9", lambda client: client.show("m9")),
        _query("query", "FROM m9"),
        _command("shell"),
        _command("docs site"),
        _command("export * --to out/", lambda client: client.export("*", "out/")),
        _command("export * --to out.duckdb", lambda client: client.export("*", "out.duckdb")),
        _command("table ls", lambda client: list(client.get_tables())),
        _command("runs get", Client.get_run),
        _command("branch create side", lambda client: client.create_branch("side")),
        _command("rollback", Client.rollback),
        _command(
            "table rename m9 m_9 --branch side", lambda c: c.rename_table("m9", "m_9", "side")
        ),
        _command(
            "table rename m_9 m9 --branch side", lambda c: c.rename_table("m_9", "m9", "side")
        ),
        _command("merge side", lambda client: client.merge("side")),
        _command("lake verify", Client.verify_lake),
        _command("lake copy .headrace copy", lambda client: client.copy_lake("copy")),
        _command("gc", Client.gc),
    )


def history(bench: Bench) -> Results:
    for kind, options in {
        "snapshot": "materialized snapshot, snapshot_strategy check, check_columns [n]",
        "merge": "materialized incremental, incremental_strategy merge",
    }.items():
        files = partial(shapes.history, options=options)
        yield from _measure(
            bench,
            200,
            _build(f"{kind}, first", files),
            _build(f"{kind}, next", partial(files, edition=1)),
            Step(
                "diff --rows",
                ["diff", "main~1", "main", "--rows", "--table", "today", "--key", "id"],
                lambda c: c.diff("main~1", "main", rows=True, tables="today", key="id"),
            ),
        )


def loaders(bench: Bench) -> Results:
    yield from _measure(bench, 50, _build("load", shapes.loader), _build("load the same"))


def seeds(bench: Bench) -> Results:
    yield from _measure(bench, 0.02, _build("build", shapes.seeds), _build("build again"))


def glob(bench: Bench) -> Results:
    yield from _measure(
        bench,
        0.2,
        _build("build", shapes.glob),
        _build("build again"),
        _build("one more file", lambda size: shapes.glob(size + 1, start=size)),
    )


def start(bench: Bench) -> Results:
    """Small requests, on the large lake."""
    client, lake = bench.large, ["--lake", bench.root / "large"]
    for title, arguments in {
        "import duckdb and connect": [sys.executable, "-c", "import duckdb; duckdb.connect()"],
        "--help": [COMMAND, "--help"],
        "query": [COMMAND, "query", "FROM t7", *lake],
        "log": [COMMAND, "log", *lake],
        "table ls": [COMMAND, "table", "ls", *lake],
        "information_schema": [COMMAND, "query", "FROM information_schema.columns", *lake],
        "lake verify": [COMMAND, "lake", "verify", *lake],
        "gc --dry-run": [COMMAND, "gc", "--dry-run", *lake],
    }.items():
        yield title, [timed(partial(run, bench.root, *arguments)) for _ in range(3)]
    yield "query, client", [timed(partial(client.query, f"FROM t{n}")) for n in range(30)]


SCENARIOS = (
    start,
    chain,
    columns,
    python,
    batches,
    tests,
    partitions,
    project,
    history,
    loaders,
    seeds,
    glob,
)
