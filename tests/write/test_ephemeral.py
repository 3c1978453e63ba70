import pytest

from tests.support.local_gateway import split_everything
from tests.support.tables import on_both_lakes


@pytest.mark.parametrize("is_altered", [False, True])
def test_a_large_cached_result_is_reused_until_its_file_is_written_to(project, is_altered):
    rows = "MODEL (materialized none);\nSELECT range AS n FROM range(3000000)"
    total = "MODEL (materialized table);\nSELECT sum(n) + 0 AS n FROM big"
    project.write({"big.sql": rows, "total.sql": total}).build()
    [file] = (project.root / ".headrace/cache").glob("*.arrow")
    if is_altered:
        with file.open("r+b") as content:
            content.seek(10_000_000)
            content.write(b"\xff")
    project.edit("total.sql", "+ 0", "+ 1")
    statuses = {node.id: node.status for node in project.build().nodes}
    assert statuses["model:big"] == ("built" if is_altered else "reused")
    assert project.rows("FROM total") == [(sum(range(3000000)) + 1,)]


ROWS = 300_000
#: About 18 MB as Arrow, most of it in `s`.
SOURCE = f"""MODEL (materialized view);
SELECT range AS n, repeat('x', 30) || range AS s, if(range % 3, [range], NULL) AS l,
  {{'a': range::INT, 'b': 0}} AS pair FROM range({ROWS})"""


def step(name, read, result, kept="NONE", annotation="pa.Table", options=""):
    return {
        f"{name}.py": f"""
            @model(materialization_strategy="{kept}"{options})
            def {name}(t: Annotated[{annotation}, Model("{read}")]):
                import pyarrow.compute as pc
                return {result}
        """
    }


def adding(name, read, **options):
    return step(name, read, f't.append_column("{name}", pc.add(t["n"], 1))', **options)


def cached(project):
    return sorted(project.root.glob(".headrace/cache/*"), key=lambda path: -path.stat().st_size)


def test_columns_that_python_did_not_touch_are_stored_once(project):
    reader = {"total.sql": "SELECT sum(a + b + m + pair.a + l[1]) + 0, max(s) FROM c"}
    renamed = 't.select(["b", "s", "l", "pair", "a", "n"]).rename_columns({"n": "m"})'
    project.write({"src.sql": SOURCE} | adding("a", "src") | adding("b", "a"))
    project.write(step("c", "b", renamed) | reader).build()
    largest, *others = cached(project)
    assert sum(path.stat().st_size for path in others) < 17 * ROWS
    total, longest = sum(5 * n + 2 for n in range(ROWS) if n % 3), "x" * 30 + "99999"
    assert project.rows("FROM total") == [(total, longest)]

    project.client.gc(grace="0s")
    project.write(step("batches", "c", "t", "REPLACE", "pa.RecordBatchReader"))
    assert project.built() == ["batches"]
    assert project.rows("FROM batches WHERE m = 200000") == [
        (200001, "x" * 30 + "200000", [200000], {"a": 200000, "b": 0}, 200001, 200000)
    ]

    with largest.open("r+b") as content:
        content.write(b"\xff" * 4096)
    project.edit("total.sql", "+ 0", "+ 1")
    assert {"a", "b", "c", "total"} <= set(project.built())
    assert project.rows("FROM total") == [(total + 1, longest)]


def test_columns_that_only_look_untouched_are_written(project):
    """Each has the buffers of an input's column, but other values."""
    shifted = """pa.table({
        "n": pa.chunked_array(reversed(t["n"].chunks)),
        "s": t["s"],
        "moment": pa.chunked_array(c.view(pa.timestamp("us")) for c in t["n"].chunks),
        "pair": pa.chunked_array(
            pa.StructArray.from_arrays([c.field(1), c.field(0)], ["a", "b"])
            for c in t["pair"].chunks
        ),
    })""".replace("\n", " ")
    project.write({"src.sql": SOURCE} | step("a", "src", shifted, "REPLACE"))
    project.write(step("b", "src", "t.slice(1)", "REPLACE"))
    project.write(step("c", "src", shifted.replace("reversed", "list"), "REPLACE")).build()
    assert project.rows("SELECT n, right(s, 2) FROM a LIMIT 1") == [(2 * 122_880, "x0")]
    assert project.rows("SELECT min(n), count(*) FROM b") == [(1, ROWS - 1)]
    same = "pair.a = 0 AND pair.b = n AND epoch_us(moment) = n AND s[31:] = n::VARCHAR"
    assert project.rows(f"SELECT count(*) FROM c WHERE {same}") == [(ROWS,)]


def test_the_cache_keeps_no_column_that_a_model_dropped_nor_what_cannot_be_reused(project):
    project.write({"src.sql": SOURCE} | step("a", "src", 't.drop_columns("s")'))
    project.write({"count.sql": "SELECT count(l) AS n FROM a"}).build()
    assert project.rows("FROM count") == [(ROWS * 2 // 3,)]
    assert not any(b"xxxx" in path.read_bytes() for path in cached(project))

    project.write(adding("a", "src")).build()
    before = cached(project)
    volatile = ', cache_strategy="NONE"'
    project.write(adding("b", "a", options=volatile) | adding("c", "src", options=volatile))
    project.write({"gap.sql": "SELECT sum(b - c) FROM b JOIN c USING (n)"}).build()
    assert project.rows("FROM gap") == [(0,)]
    assert set(cached(project)) == set(before)


@on_both_lakes
def test_shared_columns_pass_between_the_jobs_of_a_cluster(project, monkeypatch):
    split_everything(monkeypatch)
    project.write({"src.sql": SOURCE} | adding("a", "src") | adding("b", "a"))
    project.write({"total.sql": "SELECT sum(a + b - 2 * n) FROM b"}).build()
    assert project.rows("FROM total") == [(2 * ROWS,)]
