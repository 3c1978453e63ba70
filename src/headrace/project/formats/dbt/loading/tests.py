"""A data test as audits. Its options decide together whether it passes, warns or fails."""

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit
from headrace.pipeline.deferred import LiveRun
from headrace.pipeline.policies import Severity
from headrace.project.formats.dbt.loading.deferred import LateCode
from headrace.project.formats.dbt.loading.live_run import counting, limit_of
from headrace.project.formats.dbt.manifest import Resource

_PLAIN = {"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0", "limit": None}


def audits_of(test: Resource, table: TableName | None, late: LateCode) -> list[Audit]:
    """One audit, or two where the test warns at one threshold and fails at another."""
    audits = []
    for severity in _queries(test, ""):

        def judged(sql: str, severity: Severity = severity) -> SqlText:
            return _text(_queries(test, sql)[severity], test)

        if _stores_failures_as(test):
            code = late.of(test, lambda run: _stored_failures(test, late, run), judged)
        else:
            code = late.of(test, finish=judged)
        audits.append(Audit(test.name, test.place, table, None, severity, code))
    return audits


def _stores_failures_as(test: Resource) -> str | None:
    kind = test.config.get("store_failures_as") or (test.config.get("store_failures") and "table")
    if kind and kind not in ("table", "view", "ephemeral"):
        raise ProjectError(f'store_failures_as is "{kind}". Write table, view or ephemeral.')
    return kind if kind and kind != "ephemeral" else None


def _stored_failures(test: Resource, late: LateCode, run: LiveRun) -> str:
    """Keep the failing rows under the test's name, and give a query for them."""
    table, sql = TableName(test.schema, test.alias).sql, late.renderer(run).sql(test).sql
    query = f"from ({sql}\n){limit_of(test)}"
    run.database.execute(f"create or replace {_stores_failures_as(test)} {table} as {query}")
    return f"from {table}"


def _queries(test: Resource, sql: str) -> dict[Severity, str]:
    config = test.config
    can_fail = str(config["severity"]).lower() == "error"
    queries: dict[Severity, str] = {"error" if can_fail else "warn": sql}
    if any(config[key] != value for key, value in _PLAIN.items()):
        failures = f"from ({counting(test, sql)}) where"
        error, warning = f"failures {config['error_if']}", f"failures {config['warn_if']}"
        queries = (
            {"error": f"{failures} {error}"} if can_fail else {"warn": f"{failures} {warning}"}
        )
        if can_fail and error != warning:
            queries["warn"] = f"{failures} ({warning}) and not ({error})"
    return queries


def _text(sql: str, test: Resource) -> SqlText:
    # All of a generic test's SQL stands for the one line that asks for it.
    lines = (test.place.line,) * (sql.count("\n") + 1) if test.test else ()
    return SqlText(sql, test.place, lines)
