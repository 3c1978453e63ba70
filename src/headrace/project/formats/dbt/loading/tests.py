"""A data test as audits. Its options decide together whether it passes, warns or fails."""

from headrace.core.names import TableName
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit, Severity
from headrace.pipeline.code import SqlCode
from headrace.project.formats.dbt.manifest import Resource

_PLAIN = {"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0", "limit": None}


def audits_of(test: Resource, sql: str, table: TableName | None) -> list[Audit]:
    """One audit, or two where the test warns at one threshold and fails at another."""
    config = test.config
    can_fail = str(config["severity"]).lower() == "error"
    queries: dict[Severity, str] = {"error" if can_fail else "warn": sql}
    if any(config[key] != value for key, value in _PLAIN.items()):
        limit = "" if config["limit"] is None else f" limit {config['limit']}"
        failures = f"from (select {config['fail_calc']} as failures from ({sql}\n{limit})) where"
        error, warning = f"failures {config['error_if']}", f"failures {config['warn_if']}"
        queries = (
            {"error": f"{failures} {error}"} if can_fail else {"warn": f"{failures} {warning}"}
        )
        if can_fail and error != warning:
            queries["warn"] = f"{failures} ({warning}) and not ({error})"
    return [
        Audit(test.name, test.place, table, None, severity, _code(query, test))
        for severity, query in queries.items()
    ]


def _code(sql: str, test: Resource) -> SqlCode:
    # All of a generic test's SQL stands for the one line that asks for it.
    lines = (test.place.line,) * (sql.count("\n") + 1) if test.test else ()
    return SqlCode(SqlText(sql, test.place, lines))
