"""The runner's run as dbt's templates see it: its database, its command and its results."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from headrace.core.errors import Cancelled, HeadraceError
from headrace.core.names import TableName, fold, literal
from headrace.pipeline.deferred import Database, LiveRun
from headrace.project.formats.dbt.database_name import without_database
from headrace.project.formats.dbt.jinja.graph import node_values
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.run import Run
from headrace.project.formats.dbt.settings.project import DbtProject

_COMMANDS = {"audit": "test", "operation": "run-operation"}
_STATUSES = {"built": "success", "reused": "success", "failed": "error"}
_TEST_STATUSES = {"passed": "pass", "warned": "warn", "failed": "fail"}


class _TargetDatabase:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def execute(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        return self._database.execute(without_database(sql, self._name))

    def relations(self, database: str, schema: str) -> dict[str, Literal["table", "view"]]:
        if not database or fold(database) == fold(self._name):
            return self._database.relations(schema)
        _, rows = self._database.execute(
            "select table_name, table_type from information_schema.tables "
            f"where (lower(table_catalog), lower(table_schema)) = "
            f"({literal(database.lower())}, {literal(schema.lower())})"
        )
        return {name: "view" if kind == "VIEW" else "table" for name, kind in rows}

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        return self._database.columns(without_database(relation, self._name))


def dbt_run(project: DbtProject, by_table: Mapping[TableName, Resource], live: LiveRun) -> Run:
    command = live.request.command
    return Run(
        _TargetDatabase(live.database, project.target.database),
        live.log,
        _COMMANDS.get(command, command),
        live.request.full_refresh,
        tuple(by_table[table].id for table in live.nodes() if table in by_table),
        live.note_volatile,
    )


def closing_names(
    renderer: Renderer, by_table: Mapping[TableName, Resource], live: LiveRun
) -> dict[str, Any]:
    """What an `on-run-end` hook has besides the usual names."""
    project, manifest = renderer.project, renderer.manifest
    results, schemas = [], dict[tuple[str, str], None]()
    for table, node in live.nodes().items():
        if resource := by_table.get(table):
            status = _STATUSES.get(node.status, node.status)
            result = _result(project, resource, status, node.error or "OK")
            results.append(result | {"execution_time": node.seconds})
            if status == "success":
                schemas[resource.database, resource.schema] = None
    tests = {each.name: each for each in manifest.resources.values() if each.kind == "test"}
    # A test with two thresholds is two checks, of which at most one does not pass.
    checks = dict(sorted(live.checks(), key=lambda pair: pair[1].status != "passed"))
    for name, check in checks.items():
        if name in tests:
            status = _TEST_STATUSES.get(check.status, check.status)
            failures = 0 if status == "pass" else None
            if status in ("warn", "fail"):
                failures = _failures(renderer, tests[name], live)
                status = "error" if failures is None else status
            if status in ("pass", "warn") and tests[name].config.get("store_failures"):
                schemas[tests[name].database, tests[name].schema] = None
            results.append(_result(project, tests[name], status, check.message, failures))
    return {
        "results": results,
        "database_schemas": list(schemas),
        "schemas": list(dict.fromkeys(schema for _, schema in schemas)),
    }


def _failures(renderer: Renderer, test: Resource, live: LiveRun) -> int | None:
    """None if its query cannot run."""
    try:
        sql = counting(test, test.sql or renderer.sql(test).sql)
        return int(live.database.execute(sql)[1][0][0] or 0)
    except Cancelled:
        raise
    except HeadraceError:
        return None


def counting(test: Resource, sql: str) -> str:
    """A query for the number that a test's thresholds are held against."""
    return f"select {test.config['fail_calc']} as failures from ({sql}\n{limit_of(test)})"


def limit_of(test: Resource) -> str:
    return "" if test.config["limit"] is None else f" limit {test.config['limit']}"


def _result(
    project: DbtProject,
    resource: Resource,
    status: str,
    message: str | None,
    failures: int | None = None,
) -> dict[str, Any]:
    result: dict[str, Any] = {
        "node": node_values(project, resource),
        "status": status,
        "message": message,
        "failures": failures,
        "execution_time": 0.0,
        "thread_id": "main",
        "timing": [],
        "adapter_response": {"_message": "OK"},
    }
    return result | {"to_dict": lambda **_: dict(result)}
