"""A loader, task, asset or check, from its decorator's arguments."""

from typing import Any

from msgspec.structs import replace

from headrace.core.errors import Place, Problem
from headrace.core.names import TableName
from headrace.pipeline.actions import Action, Load, action_key
from headrace.pipeline.code import Script
from headrace.pipeline.policies import Severity
from headrace.pipeline.schema import Contract
from headrace.project.declarations.columns import is_enforced, listed_columns, read_field
from headrace.project.declarations.loaders import read_load
from headrace.project.settings.config import Config
from headrace.project.settings.variables import plain
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Reader, located

SQL_KINDS = ("model", "source", "seed")


def read_action(
    described: dict[str, Any], script: Script, config: Config, problems: list[Problem]
) -> Action:
    """`described` comes from the worker that imported it. The compiler links it to SQL."""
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
    after = (action_key(other) for of, other in described["depends_on"] if of not in SQL_KINDS)
    action = Action(
        kind,
        str(name),
        place,
        script,
        tuple(dict.fromkeys(after)),
        tags=tuple(read_names(options, "tags")),
        branches=tuple(read_names(options, "branches")),
        description=options.take("description", str),
        properties={key: value for key, value in properties.items() if value},
        severity=options.take("severity", Severity) or "error",
    )
    return replace(action, load=_read_load(options, action, config)) if kind == "loader" else action


def _read_load(options: Reader, loader: Action, config: Config) -> Load:
    destination = options.take("destination", str) or f"__loader__{loader.name}"
    table = TableName.parse(destination, config.loader_namespace or config.namespace)
    fields = tuple(read_field(entry, name, loader.place) for name, entry in listed_columns(options))
    contract = Contract(fields, "refuse" if is_enforced(options) else "keep", "any", ordered=False)
    return read_load(options, table, contract if fields else None)
