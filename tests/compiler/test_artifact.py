"""The DAG artifact: its schema, and the commands that write it."""

import json
from importlib.resources import files

import jsonschema
import pytest

import headrace
from tests.support.projects import REPOSITORY
from tests.support.samples import EVERY_KIND

SCHEMA = json.loads(files("headrace").joinpath("dag.schema.json").read_text())
EXAMPLES = sorted(p for p in (REPOSITORY / "examples").glob("*") if p.is_dir())


def validated(dag):
    """The nodes and checks by id, once the artifact is known to be well formed."""
    jsonschema.validate(dag, SCHEMA)
    nodes = {node["id"]: node for node in dag["nodes"]}
    entries = nodes | {check["id"]: check for check in dag["checks"]}
    assert len(entries) == len(dag["nodes"]) + len(dag["checks"])
    assert all(key == f"{node['kind']}:{node['name']}" for key, node in nodes.items())
    mentioned = {key for edge in dag["edges"] for key in edge.values()}
    for entry in entries.values():
        mentioned.update(entry.get("reads", ()), entry.get("checked_asset_ids", ()))
    assert mentioned <= nodes.keys()
    return entries


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_every_example_fits_the_schema(example, tmp_path):
    assert validated(headrace.Client(example, lake=tmp_path / "lake").dag())


def test_every_kind_of_node_and_check_has_its_fields(sqlbuild):
    dag = sqlbuild.write(EVERY_KIND).json("dag")
    entries = validated(dag)
    assert (dag["version"], dag["project_name"]) == (1, "shop")
    for part in ("node", "check"):
        kinds = SCHEMA["$defs"][part]["properties"]["kind"]["enum"]
        assert {entry["kind"] for entry in dag[f"{part}s"]} == set(kinds)
    expected = {
        "model:orders": {
            "asset_key": ["dev", "orders"],
            "target": {
                "database": None,
                "schema": "dev",
                "name": "orders",
                "qualified_name": "dev.orders",
            },
            "path": "models/orders.sql",
            "description": "Orders.",
            "tags": ["marts"],
        },
        "function:net": {
            "language": "sql",
            "return_kind": "scalar",
            "arguments": [{"name": "cents", "type": "INTEGER"}],
        },
        "asset:export": {"reads": ["model:orders"], "group": "exports"},
        "audit:not_null:model:orders:id": {
            "checked_asset_ids": ["model:orders"],
            "attached_target_name": "orders",
            "attached_column_name": "id",
        },
        "sql_test:t": {"mode": "model"},
        "scenario:day": {
            "assertion_names": ["small"],
            "expected_model_names": ["orders"],
            "fixture_refs": ["raw"],
        },
    }
    for key, fields in expected.items():
        assert {name: entries[key][name] for name in fields} == fields
    assert sqlbuild.edges() == {
        ("loader:raw", "source:raw"),
        ("source:raw", "model:orders"),
        ("task:prepare", "asset:export"),
    }
    assert sqlbuild.run("dag").stdout == "DAG ready (7 nodes, 3 edges, 5 checks)\n"
    assert not (sqlbuild.root / ".headrace").exists()


@pytest.mark.parametrize(("kind", "name"), [("project", "headrace"), ("sqlbuild", "sqlbuild")])
def test_compile_writes_it_to_the_default_path_or_a_given_one(request, kind, name):
    project = request.getfixturevalue(kind).write({"models/t.sql": "SELECT 1 n"})
    project.run("compile", "--dag")
    project.run("compile", "--dag", "target/my_dag.json")
    for file in (f"{name}_dag.json", "my_dag.json"):
        assert json.loads((project.root / "target" / file).read_text()) == project.client.dag()
    assert not (project.root / ".headrace").exists()


def test_vars_apply_and_the_project_dir_goes_before_or_after(project, tmp_path):
    project.write({"models/t.sql": "SELECT 1 AS @@column"})
    place, given = ("--project-dir", project.root), ("--vars", '{"column": "n"}')
    dag = project.json(*place, "dag", *given, cwd=tmp_path)
    assert dag == project.json("dag", *place, *given, cwd=tmp_path)
    assert dag["nodes"][0]["columns"] == [{"name": "n", "type": "INTEGER"}]


@pytest.mark.parametrize("flag", ["--no-sql-analysis", "--no-sql-validation"])
def test_without_analysis_the_edges_stay(project, flag):
    project.write({"models/a.sql": "SELECT 1 n", "models/b.sql": "SELECT missing FROM a"})
    project.run("dag", code=1)
    dag = project.json("dag", flag)
    assert validated(dag) and dag["edges"] == [{"from_id": "model:a", "to_id": "model:b"}]
