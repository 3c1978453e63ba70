"""Schema classes: what they declare, and how outputs and inputs are held to them."""

import pyarrow.parquet as pq
import pytest

FIELD_TYPES = {
    "Bool": ("true", "bool"),
    "Int32": ("1", "int32"),
    "Int64": ("1", "int64"),
    "Float64": ("1.5", "double"),
    "String": ("'a'", "string"),
    "Binary": ("'a'::BLOB", "binary"),
    "Date32": ("DATE '2026-01-01'", "date32[day]"),
    "Date64": ("DATE '2026-01-01'", "date64[ms]"),
    "TimestampMicro": ("TIMESTAMP '2026-01-01'", "timestamp[us]"),
    "TimestampNano": ("TIMESTAMP '2026-01-01'", "timestamp[ns]"),
    "TimestampMicroUTC": ("TIMESTAMPTZ '2026-01-01'", "timestamp[us, tz=UTC]"),
    "TimestampNanoUTC": ("TIMESTAMPTZ '2026-01-01'", "timestamp[ns, tz=UTC]"),
    "Any": ("1::SMALLINT", "int16"),
    "Decimal[12, 2]": ("1.5", "decimal128(12, 2)"),
    "List[Int64]": ("[1]", "list<l: int64>"),
    "Struct[Point]": ("{'x': 1}", "struct<x: int64>"),
}


@pytest.mark.parametrize("strategy", ["NONE", "REPLACE"])
def test_each_field_type_is_its_arrow_type(project, strategy):
    fields = "".join(f"    c{i}: {name}\n" for i, name in enumerate(FIELD_TYPES))
    select = ", ".join(f"{value} AS c{i}" for i, (value, _) in enumerate(FIELD_TYPES.values()))
    project.write(
        {
            "headrace.toml": 'timezone = "Asia/Tokyo"',
            "raw.sql": f"SELECT {select}",
            "m.py": f"class Point(TableSchema):\n    x: Int64\nclass All(TableSchema):\n{fields}"
            f"@model(materialization_strategy='{strategy}')\n"
            "def a(t: Annotated[pa.Table, Model('raw', projection_schema=All)]) -> Annotated[pa.Table, All]:\n"
            "    print(*t.schema.types, sep='|'); return t\n"
            "@model()\ndef b(t=Model('a')):\n    print(*t.schema.types, sep='|'); return t",
        }
    ).build()
    assert project.printed() == ["|".join(arrow for _, arrow in FIELD_TYPES.values())] * 2


def returning(project, declared, array):
    return project.write(
        {
            "m.py": f"""
                class Out(TableSchema):
                    x: {declared}
                @model()
                def a() -> Annotated[pa.Table, Out]:
                    from decimal import Decimal as D
                    return pa.table({{"x": {array}}})
            """
        }
    )


@pytest.mark.parametrize(
    ("declared", "array", "text"),
    [
        ("Int32", "pa.array([7], pa.uint64())", "7"),
        ("Int64", "pa.array([D(2**62)], pa.decimal128(38, 0))", str(2**62)),
        ("Float64", "pa.array([D('0.1')], pa.decimal128(38, 18))", "0.1"),
        ("Float64", "pa.array([0.5], pa.float32())", "0.5"),
        ("String", "pa.array(['a'], pa.large_string()).dictionary_encode()", "a"),
        ("String", "pa.array(['a'], pa.string_view())", "a"),
        ("Binary", "pa.array([b'a'], pa.binary(1))", "a"),
        ("Date32", "pa.array([86400000], pa.date64())", "1970-01-02"),
        ("TimestampMicro", "pa.array([1000], pa.timestamp('ns'))", "1970-01-01 00:00:00.000001"),
        ("TimestampNano", "pa.array([1], pa.timestamp('s'))", "1970-01-01 00:00:01"),
        (
            "TimestampMicroUTC",
            "pa.array([1000], pa.timestamp('ns', 'Asia/Tokyo'))",
            "1970-01-01 00:00:00.000001+00",
        ),
        (
            "List[TimestampNano]",
            "pa.array([[1]], pa.list_(pa.timestamp('s')))",
            "['1970-01-01 00:00:01']",
        ),
        ("Int64 | None", "pa.array([None])", None),
        ("List[Float64]", "pa.array([[0.5]], pa.list_(pa.float32()))", "[0.5]"),
        ("List[Float64]", "pa.array([[D('0.1')]])", "[0.1]"),
    ],
)
def test_a_cast_that_keeps_the_value_is_applied(project, declared, array, text):
    returning(project, declared, array).build()
    assert project.text("FROM a") == [(text,)]


@pytest.mark.parametrize(
    ("declared", "array", "found"),
    [
        ("Int32", "[2**31]", "2147483648"),
        ("Int64", "[1.0]", "Float64"),
        ("Int64", "['1']", "String"),
        ("Int64", "[D('1.5')]", "DECIMAL(2,1)"),
        ("Float64", "[1]", "Int64"),
        ("Float64", "[D(2**53 + 1)]", "9007199254740993"),
        ("Bool", "[1]", "Int64"),
        ("String", "[b'a']", "Binary"),
        ("TimestampMicro", "pa.array([1], pa.timestamp('ns'))", ".000000001"),
        ("TimestampMicro", "pa.array([1], pa.timestamp('us', 'UTC'))", "TimestampMicroUTC"),
        ("TimestampNano", "pa.array([2**40], pa.timestamp('s'))", "cannot keep"),
        ("Date32", "pa.array([0], pa.timestamp('us'))", "TimestampMicro"),
    ],
)
def test_any_other_names_model_column_expected_and_found(project, declared, array, found):
    error = returning(project, declared, array).error()
    assert all(part in error for part in ("m.py:", "a failed", '"x"', declared, found)), error


def test_the_output_is_exactly_the_declared_columns_in_order(project):
    project.write(
        {
            "lib/base.py": "class Base(TableSchema):\n    id: Int64\n    note: Int64",
            "m.py": """
                from typing import Annotated
                import bauplan_sdk_types as t
                from lib.base import Base
                class Out(Base):
                    '''About it.'''
                    weight: Annotated[t.Float64, t.TableField(name="net weight", doc="kg", nullable=False)]
                    note: t.String
                @t.model()
                def a() -> Annotated[pyarrow.Table, Out]:
                    return [{"net weight": 1.5, "NOTE": "x", "id": 1}]
            """,
        }
    ).build()
    table = project.client.get_table("a")
    assert [(c.name, c.doc) for c in table.columns] == [
        ("id", None),
        ("note", None),
        ("net weight", "kg"),
    ]
    assert table.description == "About it."
    project.edit("m.py", "1.5", "None")
    assert 'm.py:6: Audit not_null failed: column "net weight"' in project.error()
    project.edit("m.py", '"id": 1', '"idd": 1')
    assert 'no column "id"' in project.error() and '"idd" that is not declared' in project.error()
    project.edit("m.py", "return [", "return [] and [")
    project.build()
    assert project.types("a") == {"id": "BIGINT", "note": "VARCHAR", "net weight": "DOUBLE"}


def test_what_can_be_known_is_checked_at_compile_time_across_languages(project):
    project.load("raw", "id,name\n1,a\n")
    project.write(
        {
            "m.py": """
                class Out(TableSchema):
                    id: Int64
                class Wrong(TableSchema):
                    name: Int64
                    missing: Any
                @model()
                def typed() -> Annotated[pa.Table, Out]: ...
                @model()
                def reader(
                    a: Annotated[pa.Table, Model("raw", projection_schema=Wrong)],
                    b: Annotated[pa.Table, Model("typed", filter="idd > 1")],
                    c=Model("good", columns=["nope"]),
                ): ...
            """,
            "good.sql": "-- headrace: output_schema=m.Out\nSELECT 1 AS id",
            "bad.sql": "-- headrace: output_schema=Out\nSELECT 'x' AS id, 2 AS extra",
            "of_python.sql": "SELECT\nname FROM typed",
            "unknown.sql": "-- headrace: output_schema=Ouut\nSELECT 1",
        }
    )
    expected = [
        ('bad.sql:1: bad has a column "extra"'),
        ('m.py:6: Column "id" of bad must be Int64 (BIGINT), but is String (VARCHAR)'),
        ('m.py:8: Column "name" of public.raw must be Int64'),
        ('m.py:9: public.raw has no column "missing"'),
        ('m.py:15: public.typed has no column "idd". Did you mean "id"?'),
        ('m.py:16: public.good has no column "nope"'),
        ('of_python.sql:2: public.typed has no column "name"'),
        (
            'unknown.sql:1: output_schema: The project has no TableSchema class "Ouut". Did you mean "Out"?'
        ),
    ]
    problems = project.problems()
    assert len(problems) == len(expected)
    assert all(any(start in problem for problem in problems) for start in expected), problems


def test_a_schema_class_of_two_modules_needs_its_module(project):
    schema = "class Out(TableSchema):\n    n: Int64"
    project.write(
        {"a.py": schema, "b.py": schema, "m.sql": "-- headrace: output_schema=Out\nSELECT 1 n"}
    )
    assert "a.py:5, b.py:5" in project.problems()[0]
    project.edit("m.sql", "Out", "b.Out")
    project.build()
    assert project.types("m") == {"n": "BIGINT"}


def test_a_view_is_held_to_its_contract_when_it_is_built(project):
    header = "-- headrace: output_schema=Out materialized=view\n"
    project.write(
        {
            "s.py": "class Out(TableSchema):\n    n: Int32",
            "v.sql": header + "SELECT 2147483648 AS n",
        }
    )
    assert "2147483648" in project.error()


def test_an_any_column_leaves_its_readers_to_be_bound_later(project):
    returning(project, "Any", "[1.5]").write({"b.sql": "SELECT x * 2 FROM a"})
    assert project.client.compile().unbound == ("model:b",)
    project.build()
    assert project.rows("FROM b") == [(3.0,)]


def test_columns_by_name_as_older_projects_write_them(bauplan):
    bauplan.load("raw", "a,b,c\n1,2,3\n4,5,6\n")
    bauplan.write(
        {
            "models.py": """
                import bauplan
                @bauplan.model(columns=["b", "a"], materialization_strategy="REPLACE")
                def m(data=bauplan.Model("raw", columns=["A", "b"], filter="c > 3")):
                    assert data.column_names == ["A", "b"]
                    return data
                @bauplan.model(columns=["*"])
                def star(data=bauplan.Model("m", columns=["*"])): return data
            """
        }
    ).build()
    assert bauplan.client.query("FROM m").to_pylist() == [{"b": 5, "a": 4}]
    bauplan.edit("models.py", '["b", "a"]', '["b", "a", "z"]')
    bauplan.build()  # As in Bauplan, the list is no contract.
    assert bauplan.client.query("FROM m").num_rows == 1


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("f'n > {1}'", "must be a literal"),
        ("'n > ' + '1'", "must be a literal"),
        ("1", "must be a string"),
        ("'n > 1; SELECT 1'", "one predicate"),
        ("'true) UNION ALL (SELECT 1'", "one predicate"),
        ("'n > 1 ORDER BY n'", "one predicate"),
        ("'n > 1, n < 3'", "one predicate"),
        ("'n + 1'", "one predicate"),
        ("''", "one predicate"),
        ("'n IN (FROM other)'", "other tables"),
        ("'max(n) > 1'", "aggregate"),
    ],
)
def test_a_filter_is_one_literal_predicate(project, written, message):
    project.write(
        {"a.sql": "SELECT 1 AS n", "m.py": f"@model()\ndef m(t=Model('a', filter={written})): ..."}
    )
    [problem] = project.problems()
    assert problem.startswith("m.py:6:") and message in problem, problem


def test_unread_columns_files_and_row_groups_stay_unread(project, monkeypatch):
    """Their bytes are overwritten, so reading them would fail."""
    monkeypatch.setattr("headrace.lake.integrity.fault_of", lambda *_: None)  # Or it is rebuilt.
    sql = (
        "SELECT range // 300000 AS part, range AS n, md5(range::TEXT) AS unread FROM range(400000)"
    )
    project.write({"big.sql": f"-- headrace: partitioned_by=part\n{sql}"}).build()
    for path in (project.root / ".headrace/data").iterdir():
        metadata, spoiled = pq.read_metadata(path), bytearray(path.read_bytes())
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(3)):
                if group.column(1).statistics.min > 5 or chunk.path_in_schema == "unread":
                    start = chunk.dictionary_page_offset or chunk.data_page_offset
                    spoiled[start : start + chunk.total_compressed_size] = (
                        b"\xff" * chunk.total_compressed_size
                    )
        path.write_bytes(spoiled)
    reader = "@model()\ndef m(t=Model('big', columns=['part'], filter='n <= 5')): return t"
    project.write({"m.py": reader}).build()
    assert project.rows("FROM m") == [(0,)] * 6
    project.edit("m.py", "<= 5", ">= 0")
    assert "m failed" in project.error()


LINEAGE = """
    class First(TableSchema):
        first: Annotated[Int64, TableField(name="first col", doc="The first.")]
    class Second(TableSchema):
        a: Annotated[Int64, TableField(lineage=First["first"])]
        b: Annotated[Int32, TableField(lineage="upstream['first col']")]
        c: Annotated[Int64, TableField(lineage=First["first"], doc="Its own.")]
    @model()
    def upstream() -> Annotated[pa.Table, First]: return [{"first col": 1}]
    @model()
    def m(t=Model("upstream")) -> Annotated[pa.Table, Second]: return [dict(a=1, b=1, c=1)]
"""


def test_lineage_inherits_the_doc(project):
    project.write({"m.py": LINEAGE}).build()
    assert [c.doc for c in project.client.get_table("m").columns] == [
        "The first.",
        "The first.",
        "Its own.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            'First["first"])]',
            'First["first col"])]',
            'm.py:8: lineage: First has no attribute "first col". Lineage takes the attribute',
        ),
        (
            "'first col'",
            "'frist col'",
            'm.py:9: lineage: public.upstream has no column "frist col"',
        ),
        ("\"upstream['", "\"upstraem['", 'Did you mean "upstream"?'),
        ("a: Annotated[Int64", "a: Annotated[String", 'm.py:8: lineage: "a" is String'),
        ("b: Annotated[Int32", "b: Annotated[int", "m.py:9: int is not a field type"),
    ],
)
def test_lineage_is_checked(project, old, new, expected):
    [problem] = project.write({"m.py": LINEAGE.replace(old, new)}).problems()
    assert expected in problem


def test_the_printed_schema_class_accepts_its_table(project):
    select = """1::SMALLINT AS "class", sum(1) AS "net weight", 0.5::FLOAT AS "1st", [{'a b': 1.5}] AS "String",
        uuid() AS "größe", INTERVAL 1 DAY AS __x, NULL AS nothing, now() AS "a""b" """
    header = 'MODEL (description \'Says "hi"\', columns (class (description "a\\\\b")));'
    project.write({"a.sql": f"{header} SELECT {select}"}).build()
    source = project.run("table", "get", "a", "--schema").stdout
    exec(source, {})
    project.write({"schemas.py": source, "b.sql": "-- headrace: output_schema=A\nFROM a"}).build()
    assert project.text("FROM a") == project.text("FROM b")
    assert project.client.get_table_schema("b").replace("class B(", "class A(") == source


def test_bare_fields_diamonds_and_the_names_that_bauplan_exports(bauplan):
    bauplan.write(
        {
            "m.py": """
                from typing import Annotated
                import bauplan_sdk_types as t
                assert issubclass(t.Int32, t.FieldType) and "APPEND" in t.ModelMaterializationStrategy.__args__
                class Base(t.TableSchema):
                    id: t.Int32
                    col_a: Annotated[t.Any, t.TableField()]
                class Left(Base): ...
                class Right(Base):
                    id: t.Int64
                class Both(Left, Right): ...
                @t.model("m", ("id", "col_a"), "REPLACE")
                def f() -> Annotated[pyarrow.Table, Both]: return [{"id": 1, "col_a": "x"}]
            """
        }
    ).build()
    assert bauplan.types("m") == {"id": "BIGINT", "col_a": "VARCHAR"}
    assert bauplan.client.get_table("m").partitioned_by == ("id", "col_a")
