"""`ctx.adapter`: the methods of SQLBuild's adapter that read and write tables.

Each takes and ignores `connection` and `statement_recorder`, as a run has one session.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any

from headrace.sdk.connection import Ask, QueryResult, RunConnection, quoted

Names = str | Sequence[str]
_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "timestamp": "TIMESTAMP"}


class FrameworkType(str, Enum):  # noqa: UP042 (a worker may run Python 3.10)
    STRING = "string"
    INTEGER = "integer"
    TIMESTAMP = "timestamp"


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: str


@dataclass(frozen=True)
class RelationInfo:
    database: str | None
    schema: str | None
    name: str
    #: "BASE TABLE" or "VIEW".
    relation_type: str


@dataclass(frozen=True)
class QueryRows:
    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    truncated: bool


class Adapter:
    adapter_name = "duckdb"

    def __init__(self, ask: Ask) -> None:
        self._ask, self._run = ask, RunConnection(ask).execute

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Headrace does not support ctx.adapter.{name}. Use ctx.execute_sql")

    def sql_analysis_dialect(self) -> str:
        return self.adapter_name

    def default_schema(self) -> str:
        return "main"

    def default_database(self) -> None:
        return None

    def render_framework_type(self, type_name: FrameworkType) -> str:
        return _TYPES[FrameworkType(type_name).value]

    def render_identifier(self, name: str) -> str:
        return quoted(name)

    def render_qualified_name(self, *, schema: str | None, name: str, **_: Any) -> str:
        return f"{schema}.{name}" if schema else name

    def render_current_timestamp(self) -> str:
        return "CURRENT_TIMESTAMP"

    def execute(self, *, sql: str, **_: Any) -> QueryResult:
        return self._run(sql)

    def query(self, *, sql: str, limit: int | None = None, **_: Any) -> QueryRows:
        result = self._run(sql)
        rows = result.fetchall() if limit is None else result.fetchmany(limit)
        return QueryRows(tuple(result.arrow().column_names), tuple(rows), bool(result.fetchone()))

    def commit(self, connection: object = None) -> None:
        """Does nothing, as a run is one transaction."""

    begin = commit

    def rollback(self, connection: object = None) -> None:
        self._run("ROLLBACK")

    @contextmanager
    def transaction(self, connection: object = None) -> Iterator[None]:
        yield

    def list_relations(
        self, *, schemas: Sequence[str] | None, names: Sequence[str] | None = None, **_: Any
    ) -> tuple[RelationInfo, ...]:
        found = (
            RelationInfo(None, schema, name, "VIEW" if kind == "view" else "BASE TABLE")
            for schema, name, kind in self._ask("listing")
        )
        return tuple(r for r in found if _among(r.schema, schemas) and _among(r.name, names))

    def relation_exists(self, *, schema: str | None, name: str, **_: Any) -> bool:
        return bool(self.list_relations(schemas=[schema] if schema else None, names=[name]))

    def get_columns(self, *, schema: str | None, name: str, **_: Any) -> tuple[ColumnInfo, ...]:
        return self.describe_relation(relation=".".join(map(quoted, filter(None, (schema, name)))))

    def describe_relation(self, *, relation: str, **_: Any) -> tuple[ColumnInfo, ...]:
        return tuple(ColumnInfo(*column) for column in self._ask("columns", relation))

    def query_column_names(self, *, sql: str, **_: Any) -> tuple[str, ...]:
        return tuple(column.name for column in self.describe_relation(relation=_within(sql)))

    def ensure_schema(self, *, schema: str | None, **_: Any) -> None:
        if schema:
            self._run(f"CREATE SCHEMA IF NOT EXISTS {quoted(schema)}")

    def create_table_as(self, *, destination: str, sql: str, **_: Any) -> None:
        self._run(f"CREATE OR REPLACE TABLE {destination} AS {sql}")

    def create_view_as(self, *, destination: str, sql: str, **_: Any) -> None:
        self._run(f"CREATE OR REPLACE VIEW {destination} AS {sql}")

    def replace_table_from_relation(self, *, destination: str, origin: str, **_: Any) -> None:
        self.create_table_as(destination=destination, sql=f"FROM {origin}")

    def drop(self, *, destination: str, if_exists: bool = True, **_: Any) -> None:
        self._run(f"DROP TABLE {'IF EXISTS' * if_exists} {destination}")

    def drop_view(self, *, destination: str, if_exists: bool = True, **_: Any) -> None:
        self._run(f"DROP VIEW {'IF EXISTS' * if_exists} {destination}")

    def rename(self, *, origin: str, destination: str, **_: Any) -> None:
        self._run(f"ALTER TABLE {origin} RENAME TO {destination.rpartition('.')[2]}")

    def swap(self, *, left: str, right: str, **_: Any) -> None:
        aside = "".join([*left.rpartition(".")[:2], "__swapped"])
        for origin, destination in ((left, aside), (right, left), (aside, right)):
            self.rename(origin=origin, destination=destination)

    def add_columns(self, *, destination: str, columns: Sequence[ColumnInfo], **_: Any) -> None:
        for column in columns:
            self._run(f"ALTER TABLE {destination} ADD COLUMN {quoted(column.name)} {column.type}")

    def drop_columns(self, *, destination: str, column_names: Sequence[str], **_: Any) -> None:
        for name in column_names:
            self._run(f"ALTER TABLE {destination} DROP COLUMN {quoted(name)}")

    def append(self, *, destination: str, sql: str, columns: Names | None = None, **_: Any) -> None:
        named = f"({', '.join(_quoted(columns))})" if columns else ""
        self._run(f"INSERT INTO {destination} {named} {sql}")

    def delete_insert(
        self, *, destination: str, sql: str, unique_key: Names, **options: Any
    ) -> None:
        self._run(
            f"DELETE FROM {destination} AS __target USING {_within(sql)} AS __source "
            f"WHERE {_same_key(unique_key)}"
        )
        self.append(destination=destination, sql=sql, **options)

    def merge(
        self,
        *,
        destination: str,
        sql: str,
        unique_key: Names,
        exclude_columns: Names = (),
        **_: Any,
    ) -> None:
        columns = _quoted(self.query_column_names(sql=sql))
        kept = {name.lower() for name in (*_quoted(unique_key), *_quoted(exclude_columns))}
        updates = ", ".join(f"{c} = __source.{c}" for c in columns if c.lower() not in kept)
        self._run(
            f"MERGE INTO {destination} AS __target USING {_within(sql)} AS __source "
            f"ON {_same_key(unique_key)} {updates and f'WHEN MATCHED THEN UPDATE SET {updates}'} "
            "WHEN NOT MATCHED THEN INSERT BY NAME"
        )


def _among(name: str | None, wanted: Sequence[str] | None) -> bool:
    return not wanted or str(name).lower() in map(str.lower, wanted)


def _within(sql: str) -> str:
    return f"({sql.rstrip().removesuffix(';')}\n)"


def _quoted(names: Names) -> list[str]:
    return [quoted(name) for name in ([names] if isinstance(names, str) else names)]


def _same_key(key: Names) -> str:
    return " AND ".join(f"__target.{name} = __source.{name}" for name in _quoted(key))
