"""Python models that take and yield record batches."""

import sys
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace.engine import arrow, connection

NUMBERS = "SELECT range AS n FROM range(300000)"


def yielding(project, *pieces, options=""):
    lines = "".join(f"    yield {piece}\n" for piece in pieces)
    header = f"@model({options})\ndef m():\n    import pandas as pd\n"
    return project.write({"models/m.py": f"{header}{lines}    yield from ()\n"})


@pytest.mark.parametrize(
    ("kind", "writing"),
    [
        ("pa.RecordBatchReader", "REPLACE"),
        ("Iterator[pa.RecordBatch]", "NONE"),
        ("Batches", "APPEND"),
    ],
)
def test_a_model_takes_and_yields_batches(project, kind, writing):
    model = f"""
        from collections.abc import Iterable, Iterator
        from typing import Annotated
        import pyarrow as pa
        from headrace import Model, expectation, model

        Batches = Iterable[pa.RecordBatch]

        @model(materialization_strategy="{writing}")
        def sized(
            rows: Annotated[{kind}, Model("numbers")], whole: Annotated[pa.Table, Model("numbers")]
        ) -> Iterator[pa.RecordBatch]:
            assert whole.num_rows == 300000
            first = next(rows)
            for batch in (first, *rows):
                yield batch.append_column("size", pa.repeat(batch.num_rows, batch.num_rows))

        @expectation()
        def all_came(rows: Annotated[{kind}, Model("sized")]):
            return sum(batch.num_rows for batch in rows) == 300000
    """
    total = "SELECT count(DISTINCT n), count(*), max(size) < 300000 FROM (FROM sized UNION ALL FROM sized)"
    project.write(
        {"models/numbers.sql": NUMBERS, "models/sized.py": model, "models/total.sql": total}
    ).build()
    assert project.rows("FROM total") == [(300000, 600000, True)]


def test_an_empty_input_is_one_batch_with_its_projection(project):
    model = """\
class Day(TableSchema):
    day: Date64

@model()
def m(rows: Annotated[pa.RecordBatchReader, Model("days", projection_schema=Day, filter="n > 0")]):
    for batch in rows:
        assert batch.schema.types == [pa.date64()]
        yield batch
"""
    days = "SELECT 0 AS n, DATE '2026-01-02' AS day"
    project.write({"models/days.sql": days, "models/m.py": model}).build()
    assert (project.types("m"), project.rows("FROM m")) == ({"day": "DATE"}, [])
    project.edit("models/days.sql", "0 AS n", "1 AS n")
    project.build()
    assert project.text("FROM m") == [("2026-01-02",)]


def test_pieces_of_any_kind_take_the_wider_types(project):
    yielding(
        project,
        "[]",
        'pa.record_batch({"n": [1], "s": [None], "l": [[]], "d": [None]})',
        'pd.DataFrame({"s": [], "other": []})',
        '[{"s": "b", "n": 2.5, "l": [1], "d": __import__("decimal").Decimal("1.25")}]',
        'pa.table({"n": [3], "s": pa.array(["c"]).dictionary_encode(), "l": [None], '
        '"d": pa.array([100], pa.decimal128(3))})',
        'pd.DataFrame({"n": [4], "s": ["d"], "l": [[2]], "d": [None]})',
    ).build()
    assert project.rows("FROM m") == [
        (1, None, [], None),
        (2.5, "b", [1], Decimal("1.25")),
        (3, "c", None, 100),
        (4, "d", [2], None),
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('[{"n": "1"}]', '"n" are of several types: BIGINT and VARCHAR'),
        ('[{"n": 1, "x": 2}]', "yielded the columns n, and later n, x"),
        ('[{"n": 0.5}]', "holds 9007199254740993, which that type cannot keep"),
        ('{"n": 1}', "It yielded a value of type dict, not a table"),
        ('int("x")', "models/m.py:9: m failed: ValueError"),
    ],
)
def test_a_fault_midway_publishes_nothing(project, second, message):
    assert message in yielding(project, '[{"n": 2**53 + 1}]', second).error()


def test_a_model_that_yields_nothing_must_declare_its_columns(project):
    assert "no columns" in yielding(project).error()
    yielding(project, options='columns=["a", "b"]').build()
    assert (list(project.types("m")), project.rows("FROM m")) == (["a", "b"], [])


def test_an_iterator_of_anything_else_is_refused(project):
    model = '@model()\ndef m(rows: Annotated[Iterator[dict], Model("numbers")]): ...'
    [problem] = project.write({"models/numbers.sql": NUMBERS, "models/m.py": model}).problems()
    assert "only as Iterator[pyarrow.RecordBatch]" in problem


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_worker_holds_one_batch_at_a_time(project):
    model = """\
@model(materialization_strategy="NONE")
def large():
    batch = pa.record_batch({"n": pa.repeat(1, 100_000)})
    yield from [batch] * 300

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

@model()
def growth(rows: Annotated[pa.RecordBatchReader, Model("large")]):
    import pyarrow.compute as pc
    before = peak()
    total = sum(pc.sum(batch["n"]).as_py() for batch in rows)
    return [{"total": total, "bytes": peak() - before}]
"""
    project.write({"models/m.py": model, "models/total.sql": "SELECT sum(n) FROM large"}).build()
    [(total, grown)] = project.rows("FROM growth")
    assert project.rows("FROM total") == [(total,)] == [(30_000_000,)]
    assert grown < total * 8 / 4


def test_a_large_file_reads_the_same_while_its_pages_are_released(tmp_path, monkeypatch):
    monkeypatch.setattr(arrow, "_LARGE_BYTES", 0)
    monkeypatch.setattr(arrow, "_SECONDS_RESIDENT", 0)
    table = pa.table({"n": range(100_000)})
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as file:
        file.write_table(table)
    mapped = arrow.map_file(tmp_path / "t.arrow")
    assert all(mapped.equals(table) for _ in range(20))


@pytest.mark.parametrize(
    "options", ["", 'partitioned_by="bucket(3, n)"', 'materialization_strategy="APPEND"']
)
def test_a_result_larger_than_the_writers_memory_is_whole(project, monkeypatch, options):
    monkeypatch.setattr(connection, "_COPY_BYTES", 2**20)
    yielding(project, 'pa.table({"n": range(300000)})', options=options).build()
    assert project.rows("SELECT count(DISTINCT n), count(*) FROM m") == [(300000, 300000)]
