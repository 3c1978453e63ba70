"""Sources, from YAML: a table of the lake, or an expression."""

import re
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import Place, ProjectError, error_count
from headrace.core.names import TableName, fold, quote
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.actions import FILE_COLUMN, Load
from headrace.pipeline.checks import Check, Freshness
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node, source_relation
from headrace.pipeline.schema import Contract, Field, by_name
from headrace.project.declarations.audits import Subject
from headrace.project.declarations.columns import listed_columns, read_columns
from headrace.project.declarations.dlt_sources import dlt_entries
from headrace.project.declarations.implied_feeds import imply_feed
from headrace.project.declarations.loaders import read_load, with_feed
from headrace.project.declarations.renames import read_migration
from headrace.project.read_context import ReadContext
from headrace.project.settings.variables import plain
from headrace.project.spans import read_span
from headrace.project.syntax.options import Reader

_QUERY = re.compile(
    r"[\s(]*((select|with|from|values|table|pivot|unpivot)\b|@[\w.]+\()", re.IGNORECASE
)


def read_sources(reading: ReadContext, path: str) -> list[Node | Check]:
    top = reading.document(path, "A sources file")
    declared: list[Node | Check] = []
    for entry in top.entries("sources", "A source"):
        if name := entry.take("name", str, required=True):
            declared += declare_source(reading, entry, name)
    for entry, dlt in dlt_entries(top):
        node, *_ = declare_source(reading, entry, entry.take("name", str))
        assert isinstance(node, Node)
        declared.append(replace(node, load=node.load and replace(node.load, dlt=dlt)))
    top.finish()
    return declared


def declare_source(reading: ReadContext, entry: Reader, name: str) -> list[Node | Check]:
    place, faults_before = entry.place("name"), error_count(entry.problems)
    imply_feed(entry, name, reading.config.databases)
    try:
        origin, text = _read_location(reading, entry, name)
    except ProjectError as error:
        origin, text = None, SqlText("", place)
        entry.problems += error.at(place)
    relation = source_relation(name, origin.name if origin else name)
    declared = read_columns(
        reading, entry, listed_columns(entry), Subject("source", name, relation)
    )
    casts = entry.take("type_enforcement", bool) is not False
    contract = Contract(
        declared.fields if casts else tuple(replace(field, type=None) for field in declared.fields),
        others="refuse" if declared.enforced else "keep",
        casts="any",
        ordered=False,
    )
    description, meta = entry.take("description", str), plain(entry.section("meta").options)
    freshness = (
        [_read_freshness(entry.section("freshness"), name, relation, origin)]
        if "freshness" in entry.options
        else []
    )
    load = _read_load(reading, entry, origin, contract if declared.fields else None)
    migration = read_migration(entry, load.table if load else None)
    collects_files = load and load.feed and not (load.replaces or load.feed.table)
    if collects_files and declared.enforced and FILE_COLUMN not in by_name(contract.fields):
        contract = replace(
            contract, fields=(*contract.fields, Field(FILE_COLUMN, place, "VARCHAR"))
        )
    entry.finish()
    node = Node(
        "source",
        name,
        relation,
        place,
        SqlCode(text) if error_count(entry.problems) == faults_before else None,
        contract=contract if declared.fields else None,
        description=description,
        origin=origin,
        load=load,
        migration=migration,
        properties={"meta": meta} if meta else {},
    )
    return [node, *declared.audits, *freshness]


def _read_load(
    reading: ReadContext, entry: Reader, origin: TableName | None, contract: Contract | None
) -> Load | None:
    """A loader writes in its own target, even where the source is read from another."""
    config = reading.config
    namespace = config.databases.located(entry, config.loader_namespace or config.namespace)
    if origin and "." in (entry.take("table", str) or entry.take("name", str)):
        namespace = origin.namespace
    load = read_load(entry, TableName(namespace, origin.name if origin else ""), contract)
    entry.take("load_batch_size", int)  # Rows are streamed whatever it says.
    if "from" in entry.options:
        load = with_feed(entry, load)
    if _is_managed(entry):
        return load if origin else None
    for key in entry.untaken(("from_table", "sheet", "csv_settings")):
        entry.fail(key, f'A source with "{key}" needs "from": the address to read.')
    for key in entry.options.keys() & {"write_strategy", "on_error", "deleted_column"}:
        entry.fail(key, f'A source with a "{key}" needs `managed: true` and a loader, or "from".')
    return None


def _is_managed(entry: Reader) -> bool:
    return bool(entry.take("managed", bool) or entry.raw("from"))


def _read_location(
    reading: ReadContext, entry: Reader, name: str
) -> tuple[TableName | None, SqlText]:
    """The lake's table that the source stands for, if it does, and the SQL that reads it."""
    config, place = reading.config, entry.place("name")
    schema, table, managed = entry.take("schema", str), entry.take("table", str), _is_managed(entry)
    expression = _sql(entry, "expression")
    TableName.parse(name, config.namespace)
    entry.take("database", str)
    if expression:
        if table or managed:
            raise ProjectError(
                'A source with an "expression" has no table, and is not managed or loaded "from" '
                "an address."
            )
        is_query = _QUERY.match(masked(expression.text))
        return None, expression if is_query else expression.edited([(0, 0, "FROM ")])
    default = (managed and config.managed_namespace) or config.namespace
    namespace = config.databases.located(entry, default)
    if schema and not managed and "database" not in entry.options:
        namespace = schema  # A target's database is for the tables that the project writes.
    origin = TableName.parse(table or name, namespace)
    if schema and fold(namespace) != fold(origin.namespace):
        raise ProjectError(f'"{origin}" already names a namespace. Remove "schema".')
    return origin, SqlText(f"FROM {origin.sql}", entry.place("table") if table else place)


def _sql(entry: Reader, key: str) -> SqlText | None:
    text, place = entry.take(key, str), entry.place(key)
    return (
        SqlText(text, Place(place.path, getattr(entry.raw(key), "line", place.line)))
        if text
        else None
    )


def _read_freshness(
    section: Reader, name: str, relation: TableName, origin: TableName | None
) -> Freshness:
    column, query, predicate = (
        section.take("column", str),
        _sql(section, "query"),
        section.take("filter", str),
    )
    strategy = "column" if column else "sql" if query else "adapter"
    if section.take("strategy", Literal["adapter", "column", "sql"]) not in (None, strategy) or (
        column and query
    ):
        section.fail(
            "strategy",
            'Freshness takes "column" for that strategy, "query" for sql, and else neither.',
        )
    if predicate and not column:
        section.fail("filter", 'A freshness "filter" needs "column".')
    if strategy == "adapter" and not origin:
        section.fail("strategy", 'The freshness of an expression needs "column" or "query".')
    if column:
        where = f" WHERE {' '.join(predicate.split())}" if predicate else ""
        query = SqlText(
            f"SELECT max({quote(column)}) FROM {relation.sql}{where}", section.place("column")
        )
    kind = section.take("type", Literal["timestamp", "integer", "string"])
    if read_span(section, "lag_tolerance"):
        message = "lag_tolerance has no effect: Headrace knows exactly when a table changed."
        section.warn("lag_tolerance", message)
    policy = section.section("age_policy")
    limits = read_span(policy, "warn_after"), read_span(policy, "error_after")
    if any(limits) and kind not in (None, "timestamp"):
        section.fail("age_policy", "Only a timestamp has an age. Remove age_policy.")
    policy.finish()
    section.finish()
    return Freshness(
        name, section.options.place, relation, SqlCode(query) if query else None, *limits
    )
