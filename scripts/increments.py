"""Scenarios that time the next day's build, in which plain tables are updated in part."""

from functools import partial
from pathlib import Path

import duckdb
from timing import Bench, Results, Timing, timed

from headrace import Client
from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.lake.catalog.interface import Move
from headrace.lake.lake import Lake
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.ref_names import MAIN, ref_key
from headrace.write import writes

_TABLE = "MODEL (materialized table, columns ({} (audits [not_null, unique])));\n"
_MART = (
    "SELECT {0}, count(*) AS lines, sum(amount) AS amount, max(day) AS last FROM facts GROUP BY 1"
)
_MODELS = {
    "facts": _TABLE.format("id")
    + "SELECT id, id // 4 AS order_id, day, customer, customer % 25 AS region,\n"
    "  (price * 1.2)::DECIMAL(18, 2) AS amount FROM {lines}",
    **{
        f"by_{key}": _TABLE.format(key) + _MART.format(key)
        for key in ("order_id", "customer", "region")
    },
}


class _Shop:
    """A fact table and three marts. Its input is a lake table, or else a glob of files."""

    def __init__(self, root: Path, rows_a_day: int, is_imported: bool) -> None:
        self._root, self._rows_a_day, self._is_imported = root, rows_a_day, is_imported
        lines = "lines" if is_imported else "'in/*.parquet'"
        for folder in ("models", "in"):
            (root / folder).mkdir(parents=True)
        (root / "headrace.toml").write_text('name = "shop"')
        for name, sql in _MODELS.items():
            (root / f"models/{name}.sql").write_text(sql.replace("{lines}", lines))
        self.client, self._plain = Client(root), duckdb.connect()

    def rows(self, first_day: int, days: int) -> str:
        each = self._rows_a_day
        return (
            f"SELECT i AS id, DATE '2000-01-01' + (i // {each})::INT AS day, "
            f"(hash(i // 4) % {20 * each})::INT AS customer, (hash(i) % 999)::INT AS price "
            f"FROM range({first_day * each}, {(first_day + days) * each}) r(i)"
        )

    def deliver(self, number: int, sql: str) -> None:
        self._plain.execute(f"COPY ({sql}) TO '{(path := self._root / f'in/{number:06}.parquet')}'")
        if self._is_imported:
            self.client.import_files("lines", path, mode="append")
            path.unlink()

    def day(self, number: int) -> Timing:
        self.deliver(number, self.rows(number, 1))
        return timed(self.client.build)


def history(bench: Bench) -> Results:
    """The same days' rows, on a history and on one ten times as long."""
    for days in (max(bench.size // 40, 10), max(bench.size // 4, 100)):
        shop = _Shop(bench.root / f"history{days}", 5_000, is_imported=False)
        shop.deliver(0, shop.rows(0, days))
        yield f"first build, {days * 5_000:,} rows", [timed(shop.client.build)]
        yield f"next day, on {days * 5_000:,} rows", [shop.day(days + n) for n in range(5)]


def corrections(bench: Bench) -> Results:
    """A table in which a day's rows arrive, and rows of the last month change or go."""
    days = max(bench.size // 8, 40)
    shop = _Shop(bench.root / "corrections", 5_000, is_imported=True)
    shop.deliver(0, shop.rows(0, days))
    yield f"first build, {days * 5_000:,} rows", [timed(shop.client.build)]
    timings = []
    for day in range(days, days + 5):
        _correct(
            bench.root / "corrections", f"id >= {(day - 30) * 5_000} AND hash(id + {day}) % 100"
        )
        timings.append(shop.day(day))
    yield "next day, 1,500 updates and 1,500 deletes", timings


def _correct(root: Path, lot: str) -> None:
    """Delete the rows for which `lot` is 0, and raise the price of those for which it is 1."""
    name = TableName("public", "lines")
    with Lake.open(root / ".headrace") as lake, lake.storage.scratch() as scratch:
        tip = refs.existing(lake.store, MAIN)
        with Session(lake, tip.get, root, scratch=scratch) as session:
            dearer = f"SELECT * REPLACE (price + 1 AS price) FROM {session.mount(name)}"
            rows = session.materialize(f"{dearer} WHERE {lot} = 1")
            table = writes.append(session, tip.get(name), rows, name, (), replacing=f"{lot} < 2")
        after = stage(tip, {name: table}, CommitMetadata("Correct lines"))
        lake.store.flush(Move(ref_key("branch", MAIN), tip.id, after.id))


def years(bench: Bench) -> Results:
    """A build and a query after 20 small builds, and after 2,000."""
    for is_imported in (True, False):
        shop = _Shop(bench.root / f"years{is_imported}", 10, is_imported)
        query = partial(shop.client.query, "SELECT region, sum(amount) FROM facts GROUP BY 1")
        kind, done = "imports" if is_imported else "files", 0
        for builds in (20, max(bench.size // 5, 40)):
            timings = [shop.day(day) for day in range(done, builds)]
            yield f"build, after {builds:,} builds of {kind}", timings[-15:]
            yield f"query, after {builds:,} builds of {kind}", [timed(query) for _ in range(15)]
            done = builds


SCENARIOS = (history, corrections, years)
