"""An action, from what its decorator was given."""

from typing import Any, Literal

from msgspec.structs import replace

from headrace.graph.actions import Action, Load, action_key
from headrace.graph.code import Script
from headrace.graph.errors import Place, Problem
from headrace.graph.names import TableName
from headrace.graph.schema import Contract, Field
from headrace.project.columns import listed_columns
from headrace.project.config import Config
from headrace.project.loads import read_load
from headrace.project.options import Reader
from headrace.project.partitioning import read_names
from headrace.project.python.values import located
from headrace.project.variables import plain

SQL_KINDS = ("model", "source", "seed")


def read_action(
    described: dict[str, Any], script: Script, config: Config, problems: list[Problem]
) -> Action:
    """`described` is a worker's account of it. References to SQL are left to the compiler."""
    kind, name, given = described["kind"], described["name"], described["options"]
    place = Place(script.place.path, described["line"] or script.place.line)
    options = Reader(located(given, place), problems, f"{kind}()")
    TableName.parse(str(name), config.namespace)
    columns = [
        {"name": column, **plain(entry.options)} for column, entry in listed_columns(options)
    ]
    properties = {
        "group": options.take("group", str),
        "meta": plain(options.section("meta").options),
        "columns": columns,
        "column_lineage": plain(options.section("column_lineage").options),
    }
    action = Action(
        kind,
        str(name),
        place,
        script,
        tuple(
            dict.fromkeys(
                action_key(other) for of, other in described["depends_on"] if of not in SQL_KINDS
            )
        ),
        tags=tuple(read_names(options, "tags")),
        description=options.take("description", str),
        properties={key: value for key, value in properties.items() if value},
        severity=options.take("severity", Literal["error", "warn"]) or "error",
    )
    return replace(action, load=_read_load(options, action, config)) if kind == "loader" else action


def _read_load(options: Reader, loader: Action, config: Config) -> Load:
    destination = options.take("destination", str) or f"__loader__{loader.name}"
    table = TableName.parse(destination, config.loader_namespace or config.namespace)
    fields = tuple(
        Field(
            name,
            loader.place,
            entry.take("type", str),
            doc=entry.take("description", str),
            nullable=entry.take("nullable", bool),
        )
        for name, entry in listed_columns(options)
    )
    is_enforced = options.take("contract", Literal["none", "enforced"]) == "enforced"
    contract = Contract(fields, "refuse" if is_enforced else "keep", "any", ordered=False)
    return read_load(options, table, contract if fields else None)
