"""Sources, from YAML: a table of the lake, or an expression."""

import re

from msgspec.structs import replace

from headrace.graph.code import SqlCode
from headrace.graph.errors import Place, Problem, ProjectError
from headrace.graph.names import TableName
from headrace.graph.nodes import Audit, Node, source_relation
from headrace.graph.schema import Contract
from headrace.graph.sqltext import SqlText, masked
from headrace.project.columns import read_columns
from headrace.project.config import Config
from headrace.project.documents import read_document
from headrace.project.options import Reader

_QUERY = re.compile(r"[\s(]*(select|with|from|values|table|pivot|unpivot)\b", re.IGNORECASE)
_UNSUPPORTED = {
    *("dlt_sources", "database", "meta", "freshness", "managed", "write_strategy"),
    *("cursor_column", "unique_key", "load_batch_size", "ingestr"),
}


def read_sources(
    config: Config, path: str, problems: list[Problem]
) -> list[tuple[Node, list[Audit]]]:
    top = Reader(read_document(config.root, path), problems, "A sources file")
    entries = [
        (entry, entry.take("name", str, required=True))
        for entry in top.entries("sources", "A source")
    ]
    top.finish(_UNSUPPORTED)
    return [_declare(config, entry, name) for entry, name in entries if name]


def _declare(config: Config, entry: Reader, name: str) -> tuple[Node, list[Audit]]:
    place, faults_before = entry.place("name"), len(entry.problems)
    schema, table = entry.take("schema", str), entry.take("table", str)
    origin, text = None, SqlText("", place)
    try:
        TableName.parse(name, config.namespace)
        if expression := entry.take("expression", str):
            if table:
                entry.fail("table", 'Give a source "table" or "expression", not both.')
            line = getattr(entry.raw("expression"), "line", place.line)
            sql = expression if _QUERY.match(masked(expression)) else f"FROM {expression}"
            text = SqlText(str(sql), Place(place.path, line))
        else:
            origin = TableName.parse(table or name, schema or config.namespace)
            text = SqlText(f"FROM {origin.sql}", entry.place("table") if table else place)
    except ProjectError as error:
        entry.problems += error.at(place)
    relation = source_relation(name, origin.name if origin else name)
    columns = (
        (c.take("name", str, required=True), c) for c in entry.entries("columns", "A column")
    )
    declared = read_columns(
        entry, ((n, c) for n, c in columns if n), relation, config.audit_severity
    )
    casts = entry.take("type_enforcement", bool) is not False
    contract = Contract(
        declared.fields if casts else tuple(replace(field, type=None) for field in declared.fields),
        others="refuse" if declared.enforced else "keep",
        casts="any",
        ordered=False,
    )
    description = entry.take("description", str)
    entry.finish(_UNSUPPORTED)
    node = Node(
        "source",
        str(name),
        relation,
        place,
        SqlCode(text) if len(entry.problems) == faults_before else None,
        contract=contract if declared.fields else None,
        description=description,
        origin=origin,
    )
    return node, declared.audits
