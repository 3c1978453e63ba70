"""A model's enforced contract: its columns' names and types, and its constraints as audits."""

from collections.abc import Iterator, Mapping
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import quote
from headrace.core.secrets.masking import without_values
from headrace.pipeline.schema import Contract, Field
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.documents import as_list


def contract_of(model: Resource) -> Contract | None:
    if model.kind != "model" or not model.config["contract"].get("enforced"):
        return None
    columns = model.properties.get("columns") or ()
    if not columns or not all(column.get("data_type") for column in columns):
        raise ProjectError("An enforced contract needs every column listed, with its data_type.")
    fields = tuple(
        Field(
            str(column["name"]).strip('"'),
            model.place,
            str(column["data_type"]),
            without_values(str(column.get("description") or "")) or None,
        )
        for column in columns
    )
    return Contract(fields, "refuse", "none", ordered=model.config["materialized"] != "view")


def constraint_queries(model: Resource) -> Iterator[tuple[str, str]]:
    """Each constraint's name, and a template for the rows that break it. A view has none."""
    if not contract_of(model) or model.config["materialized"] in ("view", "ephemeral"):
        return
    declared = [(each, each.get("columns")) for each in model.properties.get("constraints") or ()]
    for column in model.properties["columns"]:
        name = quote(str(column["name"]).strip('"'))
        declared += [(each, name) for each in column.get("constraints") or ()]
    for number, (constraint, columns) in enumerate(declared, 1):
        name = constraint.get("name") or f"{constraint.get('type')}_constraint_{number}"
        yield f"{model.name}_{name}", _offenders(constraint, as_list(columns))


def _offenders(constraint: Mapping[str, Any], columns: list[str]) -> str:
    kind, expression = constraint.get("type"), constraint.get("expression")
    if kind == "check" and expression:
        return f"from {{{{ this }}}} where not ({expression}\n)"
    if kind not in ("not_null", "unique", "primary_key", "foreign_key") or not columns:
        raise ProjectError(
            f'Headrace cannot enforce this "{kind}" constraint. A check needs an expression, and '
            "not_null, unique, primary_key and foreign_key need columns."
        )
    key, has_null = ", ".join(columns), " or ".join(f"{each} is null" for each in columns)
    nulls = f"select {key} from {{{{ this }}}} where {has_null}"
    filled = f"select {key} from {{{{ this }}}} where not ({has_null})"
    repeated = f"{filled} group by all having count(*) > 1"
    if kind == "foreign_key":
        return f"{filled} except {_referenced(constraint)}"
    return {"not_null": nulls, "unique": repeated}.get(kind, f"{nulls} union all {repeated}")


def _referenced(constraint: Mapping[str, Any]) -> str:
    """A SELECT of the values that a foreign key may have."""
    table, columns = constraint.get("to"), ", ".join(as_list(constraint.get("to_columns")))
    if not table:  # The older spelling is `expression: other (id)`.
        table, _, columns = str(constraint.get("expression", "")).rstrip(") ").rpartition("(")
    elif table.startswith(("ref(", "source(")):
        table = f"{{{{ {table} }}}}"
    if not table or not columns:
        raise ProjectError('A foreign_key constraint needs "to" and "to_columns".')
    return f"select {columns} from {table}"
