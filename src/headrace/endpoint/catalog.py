"""PostgreSQL's system catalog for one commit, from which clients learn of tables and columns.

`catalog.sql` defines it over a few lists of facts. Each part is made when a query first names it.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec
from psycopg.postgres import types as known

from headrace.core.names import TableName, fold
from headrace.endpoint.settings import SERVER_VERSION, Settings
from headrace.endpoint.types import pg_type
from headrace.engine.databases import MAIN
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning import refs
from headrace.query.guard import LockedSession

SCHEMA = "__pg"
INFORMATION_SCHEMA = "__information"
INFORMATION_VIEWS = ("schemata", "tables", "columns", "views", "routines")
#: DuckDB's own views of these are right: a lake has no constraints.
_DUCKDBS_VIEWS = {
    *("table_constraints", "key_column_usage", "referential_constraints", "character_sets"),
    *("constraint_column_usage", "constraint_table_usage", "check_constraints"),
}
#: PostgreSQL keeps lower ids for itself.
_FIRST_OID = 16_384
_WORD = re.compile(r"(?:__information\.)?\w+")
_DEFINITION = re.compile(
    r"^CREATE (VIEW|TABLE|MACRO|TYPE) ([\w.]+)(.*?);$", re.MULTILINE | re.DOTALL
)

_Rows = Iterable[Sequence[object]]


@cache
def _definitions() -> dict[str, tuple[str, str]]:
    """By name, each object's kind and the rest of its CREATE statement."""
    text = Path(__file__).with_name("catalog.sql").read_text()
    return {name: (kind, rest) for kind, name, rest in _DEFINITION.findall(text)}


class PgCatalog:
    def __init__(self, session: LockedSession, ref: str, user: str, settings: Settings) -> None:
        self.session = session
        self._snapshot = session.names.snapshot
        self._made: set[str] = set()
        self._oids: dict[str, int] = {}
        self._taken: set[int] = set()
        server = f"PostgreSQL {SERVER_VERSION} (Headrace {_own_version()})"
        self._facts: dict[str, Callable[[], _Rows]] = {
            "__login": lambda: [(ref, user, server)],
            "__namespaces": self._namespaces,
            "__relations": self._relations,
            "__columns": self._columns,
            "__types": lambda: [(t.oid, t.name, t.regtype, t.array_oid) for t in known],
            "__refs": self._refs,
            "__settings": lambda: settings.values.items(),
        }
        for schema in (SCHEMA, INFORMATION_SCHEMA):
            session.ensure_schema(MAIN, schema)

    def has(self, name: TableName) -> bool:
        if fold(name.namespace) == "information_schema":
            return fold(name.name) in _DUCKDBS_VIEWS
        if name.namespace == INFORMATION_SCHEMA:
            return name.key in self._made
        is_system = fold(name.name).startswith("pg_") and fold(name.name) in self._made
        return is_system and not self.session.names.get(name)

    def provide(self, sql: str) -> None:
        """Make the objects that a query may name, and bring those that change up to date."""
        self._provide(sql, set())

    def _provide(self, sql: str, seen: set[str]) -> None:
        for name in sorted(_definitions().keys() & set(_WORD.findall(sql.lower()))):
            if name in seen:
                continue
            seen.add(name)
            kind, rest = _definitions()[name]
            if kind in ("VIEW", "MACRO"):
                self._provide(rest, seen)
            target = f"{MAIN}.{name}" if "." in name else f"{MAIN}.{SCHEMA}.{name}"
            is_new = name not in self._made
            if is_new:
                with self.session.using(MAIN, SCHEMA):
                    self.session.execute(f"CREATE {kind} {target}{rest}")
                self._made.add(name)
            if name in self._facts and (is_new or name in ("__settings", "__refs")):
                self._load(target, list(self._facts[name]()))

    def _load(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """The rows go as one JSON value, as DuckDB binds a Python list slowly."""
        self.session.execute(f"DELETE FROM {table}")
        if rows:
            select = ", ".join(f"r[{index + 1}]" for index in range(len(rows[0])))
            source = """SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS r"""
            self.session.execute(
                f"INSERT INTO {table} SELECT {select} FROM ({source})",
                msgspec.json.encode(rows).decode(),
            )

    def _oid(self, key: str) -> int:
        """It follows from the name, so a client can use it in a later query on a later commit."""
        if key not in self._oids:
            oid = _FIRST_OID + zlib.crc32(key.encode()) // 4
            while oid in self._taken:
                oid += 1
            self._oids[key] = oid
            self._taken.add(oid)
        return self._oids[key]

    @cached_property
    def _versions(self) -> dict[TableName, TableVersion]:
        return self._snapshot.versions(
            e for e in self._snapshot.entries() if not e.name.is_function
        )

    def _namespaces(self) -> _Rows:
        return [(self._oid(key), name) for key, name in self._snapshot.namespaces.items()]

    def _relations(self) -> _Rows:
        spelled = self._snapshot.namespaces
        for name, table in self._versions.items():
            key, view = fold(name.namespace), table.view and table.view.sql
            ids = self._oid(name.key), self._oid(key)
            yield *ids, spelled[key], name.name, table.rows, table.description or None, view

    def _columns(self) -> _Rows:
        for name, table in self._versions.items():
            for position, column in enumerate(table.columns, 1):
                kind = pg_type(column.type)
                described = kind.oid, kind.size, kind.modifier, column.doc or None
                yield self._oid(name.key), position, column.name, *described

    def _refs(self) -> _Rows:
        store = self._snapshot.store
        names = [*refs.named(store, "branch"), *refs.named(store, "tag")]
        return [(self._oid(f"/{name}"), name) for name in names]


@cache
def _own_version() -> str:
    return version("headrace")
