"""The three project formats, their headers and their sources."""

import pytest

import headrace
from tests.support.projects import Project


def test_three_formats_lower_to_one_graph(tmp_path):
    projects = [
        {
            "headrace.toml": 'name = "x"\n[targets.t]\nschema = "bauplan"',
            "models/a.sql": "-- headrace: materialized=none\nSELECT 1 AS n",
            "b.sql": "SELECT n + 1 AS n FROM a",
        },
        {
            "bauplan_project.yml": "project: {id: 1, name: x}",
            "a.sql": "SELECT 1 AS n",
            "b.sql": "-- bauplan: materialization_strategy=REPLACE\nSELECT n + 1 AS n FROM bauplan.a",
        },
        {
            "sqlbuild_project.toml": 'name = "x"\nadapter = "duckdb"\n[targets.t]\nschema = "bauplan"',
            "models/a.sql": "MODEL (materialized none);\nSELECT 1 AS n",
            "models/deep/b.sql": 'MODEL ();\nSELECT n + 1 AS n FROM __ref("a")',
        },
    ]
    dags = []
    for index, files in enumerate(projects):
        project = Project(tmp_path / str(index)).write(files)
        project.build()
        assert project.tables() == ["bauplan.b"]
        assert project.rows("FROM b") == [(2,)]
        dags.append(dag := project.client.dag())
        for node in dag["nodes"]:
            del node["path"]
    assert dags[0] == dags[1] == dags[2]


@pytest.mark.parametrize(
    "sql",
    [
        "-- a; comment\nSELECT 1 AS n /* ; */",
        "SELECT 1 AS n;",
        "SELECT 1 AS n;;\n-- the end",
        "SELECT 1 AS n -- no newline",
        "\ufeffSELECT 1 AS n",
        "\ufeffMODEL (\r\n  materialized table,\r\n);\r\nSELECT 1 AS n\r\n",
        "-- about\n/* more */ model (description 'it''s; (fine)');SELECT 1 AS n",
        "SELECT length(';') AS n WHERE '__ref(\"no\")' <> $$ $x $$",
    ],
)
def test_sql_files_as_people_save_them(project, sql):
    project.write({"models/a.sql": sql.encode()}).build()
    assert project.rows("SELECT n FROM a") == [(1,)]


def test_model_block_holds_every_kind_of_value(project):
    project.write(
        {
            "models/a.sql": '''
                MODEL (
                  description """Two
                lines""",  -- a comment
                  tags [daily, "two words"], schema marts, alias renamed,
                  columns (
                    "net weight" (type DECIMAL(12, 2), description "kg", audits [not_null]),
                    seen (type TIMESTAMP WITH TIME ZONE, nullable true),
                    parts (type INT[]),
                  ),
                );
                SELECT 1 AS "net weight", NULL AS seen, [1::BIGINT] AS parts, 'x' AS extra
            ''',
            "models/b.sql": 'SELECT extra FROM __ref("a")',
        }
    ).build()
    assert project.types("marts.renamed") == {
        "net weight": "DECIMAL(12,2)",
        "seen": "TIMESTAMP WITH TIME ZONE",
        "parts": "INTEGER[]",
        "extra": "VARCHAR",
    }
    table = project.client.get_table("marts.renamed")
    assert (table.description, table.columns[0].doc) == ("Two\nlines", "kg")
    assert project.client.dag()["nodes"][0]["tags"] == ["daily", "two words"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.sql": "MODEL (\n  materialised table\n);\nSELECT 1"}, ["a.sql:2", '"materialized"?']),
        ({"a.sql": "MODEL (\n  materialized table\nSELECT 1"}, ["a.sql:3", "Expected `,` or `)`"]),
        ({"a.sql": "MODEL (materialized table)\nSELECT 1"}, ["a.sql:2", '";"']),
        ({"a.sql": "MODEL (materialized = table);\nSELECT 1"}, ["a.sql:1", "only a space"]),
        ({"a.sql": "MODEL (\ndescription 'open);\nSELECT 1"}, ["a.sql:2", "never closed"]),
        ({"a.sql": "MODEL (tags " + "[" * 5000}, ["a.sql:1", "nests over"]),
        (
            {"a.sql": "MODEL (materialized incremental);SELECT 1"},
            ["a.sql:1", "incremental_strategy"],
        ),
        ({"a.sql": "MODEL (columns (n (audits [uniq])));SELECT 1 n"}, ['"unique"?']),
        ({"a.sql": "MODEL (columns (\nn (type INTEGR)));SELECT 1 n"}, ["a.sql:2", '"INTEGER"?']),
        ({"a.sql": "\n\n-- headrace: nonsense\nSELECT 1"}, ["a.sql:3", "key=value"]),
        ({"a.sql": "-- headrace: name=x\n-- headrace: name=y\nSELECT 1"}, ["a.sql:2", "a.sql:1"]),
        ({"a.sql": "/* headrace: name=x */ SELECT 1"}, ["a.sql:1", "key=value"]),
        ({"a.sql": "PIVOT (SELECT 1 AS k) ON kk"}, ["a.sql:1", '"kk"']),
        ({"models/schema.yml": "models: []"}, ["schema.yml:1", "YAML under models/"]),
        ({"a.sql": "-- only a comment"}, ["a.sql:1", "no query"]),
        ({"a.sql": "SELECT 1;\nSELECT 2"}, ["a.sql:1", "one statement"]),
        ({"a.sql": "CREATE TABLE t AS SELECT 1"}, ["a.sql:1", "Only a SELECT"]),
        ({"a.sql": "SELECT 1\nFROM {{ ref('b') }}"}, ["a.sql:2", "Jinja"]),
        ({"a.sql": b"SELECT 1,\n'caf\xe9'"}, ["a.sql:2", "UTF-8"]),
        ({"a.b.sql": "SELECT 1", "c.d.e.sql": "SELECT 1"}, ["c.d.e.sql:1", "not a table name"]),
        ({"sources/s.yml": "sources:\n  - name: a\n   table: [b"}, ["s.yml:3", "not valid YAML"]),
        ({"sources/s.yml": "sources:\n  - name: a\n    tabel: b"}, ["s.yml:3", '"table"?']),
        ({"sources/s.yml": "sources:\n\t- name: a"}, ["s.yml:2", "not tabs"]),
        ({"headrace.toml": 'name =\xa0"x"'}, ["headrace.toml:1", "no-break space"]),
        ({"sources/s.yml": "sources:\n  - table: b"}, ["s.yml:2", 'needs "name"']),
        ({"sources/s.yml": "sources: " + "[" * 100_000}, ["s.yml:1", "nest"]),
        ({"sources/s.yml": "a: &a [*a]"}, ["s.yml:1", "nests over"]),
        ({"models/a.py": "import headrace\ndef f(:\n"}, ["models/a.py:2", "not valid Python"]),
        ({"adapters/a.py": "x = 1"}, ["adapters/a.py:1", "not support"]),
        ({"headrace.toml": 'name = "x"\nname = '}, ["headrace.toml:2", "not valid TOML"]),
        ({"headrace.toml": 'name = "x"\ntimezon = "UTC"'}, ["headrace.toml:2", '"timezone"?']),
        ({"headrace.toml": 'timezone = "Europe/Berlim"'}, ['"Europe/Berlin"?']),
        ({"headrace.toml": 'adapter = "snowflake"'}, ["snowflake", "DuckDB"]),
        ({"headrace.toml": '[targets.a]\nschema = "temp"'}, ["headrace.toml:2", "reserved"]),
    ],
)
def test_a_broken_file_gives_one_message_at_its_line(project, files, expected):
    [problem] = project.write(files).problems()
    assert all(part in problem for part in expected), problem
    assert not (project.root / ".headrace").exists()


def test_readers_of_a_broken_file_are_not_blamed(project):
    project.write(
        {
            "models/a.py": "@model()\ndef first(:\n",
            "models/b.sql": "MODEL (oops",
            "models/c.sql": 'FROM first, __ref("b")',
        }
    )
    assert [error.split(":")[0] for error in project.failure().errors] == [
        "models/a.py",
        "models/b.sql",
    ]


def test_a_script_in_the_root_is_never_run_and_may_be_broken(project):
    project.write(
        {
            "deploy.py": "raise SystemExit(open('ran', 'w'))",
            "old.py": "print 'python 2'",
            "models/._a.sql": b"\x00\x05",
            "models/a.sql": "SELECT 1",
        }
    )
    assert project.built() == ["a"]
    assert not (project.root / "ran").exists()


def test_targets_defaults_and_the_local_file(sqlbuild):
    config = sqlbuild.root / "sqlbuild_project.toml"
    extra = '[defaults]\ntags = ["all"]\n[path_defaults.staging]\nmaterialized = "view"\ntags = ["stg"]\n'
    config.write_text(config.read_text() + extra)
    sqlbuild.write(
        {
            "models/staging/x/a.sql": "SELECT 1 AS n",
            "models/b.sql": "FROM a",
            "root.sql": "no model",
        }
    ).build()
    assert [(t.name, t.kind) for t in sqlbuild.client.get_tables()] == [
        ("a", "view"),
        ("b", "table"),
    ]
    assert sqlbuild.client.dag()["nodes"][0]["tags"] == ["all", "stg"]
    sqlbuild.write({"sqlbuild_local.toml": 'target = "prod"'}).build()
    assert sqlbuild.tables() == ["dev.a", "dev.b", "prod.a", "prod.b"]
    with pytest.raises(headrace.HeadraceError, match=r'no target "prd"\. Did you mean "prod"'):
        headrace.Client(sqlbuild.root, target="prd").compile()


def test_sources_are_tables_or_expressions_with_casts_and_audits(project):
    project.load("raw.orders", "id,amount\n1,2.5\n2,4\n")
    project.write(
        {
            "rates.csv": "rate\n2\n",
            "sources/raw.yml": """
                sources:
                  - name: raw_orders
                    schema: raw
                    table: orders
                    columns:
                      - {name: id, type: SMALLINT, audits: [not_null, unique: {severity: warn}]}
                  - name: rates
                    expression: read_csv('rates.csv')
            """,
            "models/a.sql": 'SELECT orders.id, amount * rate AS total\nFROM __source("raw_orders"), __source("rates")',
        }
    )
    result = project.build()
    assert [check.status for check in result.checks] == ["passed", "passed"]
    assert project.types("a") == {"id": "SMALLINT", "total": "DOUBLE"}
    assert project.rows("FROM a ORDER BY 1") == [(1, 5.0), (2, 8.0)]
    assert project.edges() == {("source:raw_orders", "model:a"), ("source:rates", "model:a")}
    project.load("raw.orders", "id,amount\n,1\n", mode="append")
    assert "sources/raw.yml:6: Audit not_null failed" in project.error()


def test_an_error_in_a_source_expression_is_at_its_line(project):
    yaml = "sources:\n  - name: s\n    expression: |\n      SELECT 1 AS a,\n        nope AS b\n"
    [problem] = project.write({"sources/s.yml": yaml}).problems()
    assert problem.startswith("sources/s.yml:5:")


def test_relative_paths_count_from_the_project_not_the_current_folder(
    project, tmp_path, monkeypatch
):
    project.write(
        {
            "d.csv": "n\n1\n",
            "v.sql": "-- headrace: materialized=view\nFROM 'd.csv'",
            "t.sql": "FROM read_csv(['d.csv'])",
        }
    )
    (tmp_path / "d.csv").write_text("n\n2\n")
    monkeypatch.chdir(tmp_path)
    project.build()
    assert project.rows("FROM t, v") == [(1, 1)]


def test_projects_in_one_repository_share_its_lake(tmp_path):
    (tmp_path / ".git").mkdir()
    Project(tmp_path).load("shared", "n\n1\n")
    inner = Project(tmp_path / "a/b").write({"headrace.toml": "", "m.sql": "FROM shared"})
    inner.build()
    assert Project(tmp_path).tables() == ["public.m", "public.shared"]
    assert (tmp_path / ".headrace/.gitignore").read_text() == "*\n"
