"""`adapter`: dispatch, quoting, and what macros ask of the database or do to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import fold, quote
from headrace.project.formats.dbt.jinja.relations import DbtColumn, DbtRelation
from headrace.project.formats.dbt.jinja.results import ResultTable
from headrace.project.formats.dbt.jinja.templates import LazyNames
from headrace.project.formats.dbt.run import TargetDatabase


class Response(dict[str, Any]):
    """What the database said of a statement."""

    def __str__(self) -> str:
        return "OK"


@dataclass(frozen=True)
class BehaviorFlag:
    #: Its value, which dbt gives under this name without warning of a coming default.
    no_warn: bool

    def __bool__(self) -> bool:
        return self.no_warn


class Adapter:
    Relation = DbtRelation
    Column = DbtColumn

    def __init__(
        self,
        database: Callable[[], TargetDatabase],
        dispatch: Callable[[str, str | None], Any],
        flags: Mapping[str, Any],
    ) -> None:
        self.behavior = LazyNames(lambda name: BehaviorFlag(bool(flags.get(name))))
        self._database = database
        self._dispatch = dispatch

    def dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        if "." in macro_name:
            raise ProjectError("Give the macro's package as the second argument of dispatch.")
        return self._dispatch(macro_name, macro_namespace)

    def type(self) -> str:
        return "duckdb"

    def quote(self, identifier: Any) -> str:
        return quote(str(identifier))

    def quote_as_configured(self, identifier: str, quote_key: str) -> str:
        return quote(identifier)

    def quote_seed_column(self, column: str, quote_config: bool | None) -> str:
        return column if quote_config is False else quote(column)

    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None
    ) -> tuple[Response, ResultTable]:
        names, rows = self._database().execute(str(sql))
        table = ResultTable(names, rows[:limit]) if fetch else ResultTable((), ())
        return Response(code=None, rows_affected=None, _message="OK"), table

    def commit(self) -> str:
        """Nothing to do: all that a run writes is published in its one commit."""
        return ""

    def list_relations(self, database: str, schema: str) -> list[DbtRelation]:
        found = self._database().relations(database, schema)
        return [DbtRelation(database, schema, name, kind) for name, kind in found.items()]

    def list_relations_without_caching(self, schema_relation: Any) -> list[DbtRelation]:
        return self.list_relations(schema_relation.database, schema_relation.schema)

    def get_relation(self, database: str, schema: str, identifier: str) -> DbtRelation | None:
        found = self.list_relations(database, schema)
        return next((each for each in found if each.matches(identifier=identifier)), None)

    def list_schemas(self, database: str) -> list[str]:
        sql = "select distinct schema_name from information_schema.schemata"
        return [row[0] for row in self._database().execute(sql)[1]]

    def check_schema_exists(self, database: str, schema: str) -> bool:
        return fold(schema) in map(fold, self.list_schemas(database))

    def get_columns_in_relation(self, relation: Any) -> list[DbtColumn]:
        return [DbtColumn(*column) for column in self._database().columns(str(relation))]

    def get_column_schema_from_query(self, sql: str) -> list[DbtColumn]:
        return self.get_columns_in_relation(f"({sql}\n)")

    def get_missing_columns(self, from_relation: Any, to_relation: Any) -> list[DbtColumn]:
        present = {column.name for column in self.get_columns_in_relation(to_relation)}
        return [c for c in self.get_columns_in_relation(from_relation) if c.name not in present]

    def create_schema(self, relation: DbtRelation) -> str:
        return self._write(f"create schema if not exists {relation.without_identifier()}")

    def drop_schema(self, relation: DbtRelation) -> str:
        return self._write(f"drop schema if exists {relation.without_identifier()} cascade")

    def drop_relation(self, relation: DbtRelation) -> str:
        return self._write(f"drop {relation.type or 'table'} if exists {relation} cascade")

    def truncate_relation(self, relation: DbtRelation) -> str:
        return self._write(f"delete from {relation}")

    def rename_relation(self, from_relation: DbtRelation, to_relation: DbtRelation) -> str:
        name = self.quote(to_relation.identifier)
        return self._write(
            f"alter {from_relation.type or 'table'} {from_relation} rename to {name}"
        )

    def _write(self, sql: str) -> str:
        self._database().execute(sql)
        return ""
