"""Listing the lake's tables in `information_schema` and SHOW TABLES, without opening them.

Those listings all read a few functions such as `duckdb_tables()`, which macros override here.
"""

from collections.abc import Iterable, Mapping, Sequence

from headrace.core.names import TableName, fold, quote
from headrace.engine.databases import MAIN
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.fingerprint import encode

_SCHEMA = "__listing"
_AT = f"{MAIN}.{_SCHEMA}"
#: Above the ids that DuckDB gives its own objects.
_FIRST_OID = 10**9
_IS_SHOWN = f"database_name IN ('system', 'temp', '{MAIN}') AND NOT starts_with(schema_name, '__')"
_TABLE_FIELDS = dict.fromkeys(("oid", "size", "width"), "BIGINT") | dict.fromkeys(
    ("space", "name", "comment", "sql"), "VARCHAR"
)
_COLUMN_FIELDS = dict.fromkeys(("oid", "position", "sample"), "INTEGER") | dict.fromkeys(
    ("name", "comment"), "VARCHAR"
)
_TABLES = f"""(
    SELECT t.*, n.schema_name, n.oid AS schema_oid
    FROM {_AT}.tables t JOIN system.main.duckdb_schemas() n ON n.schema_name = t.space
    WHERE n.database_name = '{MAIN}'
) t"""
_PLACE = "t.schema_name AS schema_name, t.schema_oid AS schema_oid"
_RELATION = f"{_PLACE}, t.comment AS comment, t.width AS column_count"
_SAMPLE = f"s.schema_name = '{_SCHEMA}'"
#: Each takes DuckDB's row for a sample object, and puts in the values of the lake's object.
_OVERRIDES = {
    "tables": f"""
        SELECT s.* REPLACE ({_RELATION}, t.name AS table_name, t.oid AS table_oid,
            t.size AS estimated_size, t.sql AS sql)
        FROM {_TABLES}, system.main.duckdb_tables() s
        WHERE {_SAMPLE} AND s.table_name = 'sample' AND t.size IS NOT NULL""",
    "views": f"""
        SELECT s.* REPLACE ({_RELATION}, t.name AS view_name, t.oid AS view_oid, t.sql AS sql)
        FROM {_TABLES}, system.main.duckdb_views() s WHERE {_SAMPLE} AND t.size IS NULL
        UNION ALL FROM system.main.duckdb_views() WHERE internal""",
    "columns": f"""
        SELECT s.* REPLACE ({_PLACE}, t.name AS table_name, t.oid AS table_oid,
            c.name AS column_name, c.position AS column_index, c.comment AS comment)
        FROM {_TABLES} JOIN {_AT}.columns c USING (oid)
        JOIN system.main.duckdb_columns() s ON s.column_index = c.sample
        WHERE {_SAMPLE} AND s.table_name = 'sample'
        UNION ALL FROM system.main.duckdb_columns() WHERE internal""",
    "schemas": f"FROM system.main.duckdb_schemas() WHERE {_IS_SHOWN}",
    "functions": f"""
        FROM system.main.duckdb_functions()
        WHERE {_IS_SHOWN} AND database_name <> 'temp'
            AND NOT starts_with(function_name, 'headrace_function_')""",
    "databases": f"FROM system.main.duckdb_databases() WHERE internal OR database_name = '{MAIN}'",
}


def list_tables(
    session: Session, namespaces: Iterable[str], versions: Mapping[TableName, TableVersion]
) -> None:
    """Make this thread's queries of DuckDB's catalog give these tables and views, and no others."""
    for namespace in (_SCHEMA, *namespaces):
        session.ensure_schema(MAIN, namespace)
    found = f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = '{MAIN}'"
    spelled = {fold(name): name for (name,) in session.execute(found)}
    tables, columns, samples = [], [], {"INTEGER": 1}
    for oid, (name, version) in enumerate(versions.items(), _FIRST_OID):
        own, sql = version.columns, _definition(name, version)
        tables.append(
            (
                oid,
                version.rows,
                len(own),
                spelled[fold(name.namespace)],
                name.name,
                version.description,
                sql,
            )
        )
        columns += [
            (oid, position, samples.setdefault(c.type, len(samples) + 1), c.name, c.doc)
            for position, c in enumerate(own, 1)
        ]
    typed = ", ".join(f"c{number} {kind}" for kind, number in samples.items())
    session.execute(f"CREATE TABLE {_AT}.sample ({typed}); CREATE VIEW {_AT}.v AS SELECT 1")
    _load(session, "tables", _TABLE_FIELDS, tables)
    _load(session, "columns", _COLUMN_FIELDS, columns)
    session.execute(
        ";".join(
            f"CREATE TEMP MACRO duckdb_{name}() AS TABLE {sql}" for name, sql in _OVERRIDES.items()
        )
    )


def _load(session: Session, table: str, fields: Mapping[str, str], rows: Sequence[object]) -> None:
    """Create a table of rows, passed as one JSON value, as DuckDB binds a Python list slowly."""
    select = ", ".join(
        f"r[{index}]::{kind} AS {quote(name)}"
        for index, (name, kind) in enumerate(fields.items(), 1)
    )
    session.execute(
        f"CREATE TABLE {_AT}.{table} AS SELECT {select} "
        """FROM (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS r)""",
        encode(rows).decode(),
    )


def _definition(name: TableName, version: TableVersion) -> str:
    if version.view:
        return f"CREATE VIEW {name.sql} AS {version.view.sql.strip()};"
    columns = ", ".join(f"{quote(column.name)} {column.type}" for column in version.columns)
    return f"CREATE TABLE {name.sql}({columns});"
