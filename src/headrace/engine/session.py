"""A connection in which table names mean the lake's tables."""

import glob
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from headrace.engine import types
from headrace.engine.connection import Connection, Rows, no_rows, selected, subquery
from headrace.graph.code import Query
from headrace.graph.errors import DataError, LakeError
from headrace.graph.names import TableName, literal, quote
from headrace.graph.nodes import label
from headrace.graph.schema import Columns
from headrace.graph.sqltext import spliced
from headrace.lake.lake import Lake
from headrace.lake.objects import ArrowTable, DataFile, Schema, TableVersion

#: What a name can stand for. Bare columns are an empty table, for binding.
Relation = TableVersion | ArrowTable | Columns

_DATABASE = "memory"
_WORK = "__work"


class Session(Connection):
    """Mounts each table when a query first needs it. `relations` says what a name stands for."""

    def __init__(
        self,
        lake: Lake | None,
        relations: Callable[[TableName], Relation | None],
        root: Path,
        timezone: str = "UTC",
        scratch: Path | None = None,
        memory_limit: str | None = None,
    ) -> None:
        super().__init__(root, timezone, scratch, memory_limit)
        self._lake = lake
        self._relations = relations
        self._scratch = scratch
        self._numbers = count()
        self._done: set[object] = set()
        self._locks: defaultdict[object, threading.RLock] = defaultdict(threading.RLock)
        self._mounting: set[TableName] = set()

    @property
    def lake(self) -> Lake:
        assert self._lake, "a session without a lake only binds"
        return self._lake

    def scratch_path(self, suffix: str = "") -> Path:
        assert self._scratch, "a session without a scratch folder only reads"
        return self._scratch / f"{next(self._numbers)}{suffix}"

    def open(self, query: Query) -> str:
        """SQL that runs a query on this thread, until the thread opens another."""
        for name in query.reads:
            self.mount(name)
        self._use(_DATABASE, query.namespace)
        return self.anchored(query)

    def anchored(self, query: Query) -> str:
        """The query's SQL, reading its files from its project's folder.

        DuckDB tries the current folder and then this session's, so a path is made absolute
        wherever that could find another file.
        """
        root = self.lake.folder.outside(query.folder) if query.folder else self.root
        if not query.files or root == Path.cwd():
            return query.sql
        base = glob.escape(str(root))
        is_searched = root == self.root and "," not in base
        absolute = [
            (file.start, file.end, literal(os.path.join(base, os.path.expanduser(file.pattern))))
            for file in query.files
            if not is_searched or glob.glob(file.pattern, recursive=True)
        ]
        return spliced(query.sql, absolute)

    def settled(self, sql: str) -> Rows:
        """Run a SELECT now and keep its rows, for one whose columns depend on them."""
        self._schema(_DATABASE, _WORK)
        table = f"{_DATABASE}.{_WORK}.t{next(self._numbers)}"
        self.execute(f"CREATE TABLE {table} AS FROM {subquery(sql)}")
        return self.describe(f"FROM {table}")

    def mount(self, name: TableName) -> str:
        """Make a name readable, and return it as SQL."""
        with self._locks[name]:
            if name in self._mounting:
                raise LakeError(f"The view {name} reads itself. Build its project again.")
            if name not in self._done:
                self._mounting.add(name)
                try:
                    self._create(name)
                finally:
                    self._mounting.remove(name)
                self._done.add(name)
        return f"{_DATABASE}.{name.sql}"

    def scan(self, table: TableVersion | ArrowTable) -> Rows:
        """The rows of a table that need not have a name."""
        if isinstance(table, ArrowTable):
            return Rows(self.scan_arrow(self.lake.folder.path(table.path)), table.columns)
        if table.view:
            return self.describe(f"FROM {self._define_apart(table.view)}")
        return Rows(self.scan_files(table.schema, self.lake.files(table)), table.columns)

    def scan_files(self, schema: Schema, files: list[DataFile], path_as: str | None = None) -> str:
        """A SELECT of data files by field id. `path_as` adds a column with each row's file."""
        if not files:
            return no_rows(schema.columns)
        paths = (literal(glob.escape(str(self.lake.folder.path(file.path)))) for file in files)
        options = "hive_partitioning = false, can_have_nan = false"
        if path_as:
            options += f", filename = {literal(path_as)}"
        # Naming the fields triples the time to bind, and files of this layout already match them.
        if {file.layout for file in files} != {schema.layout}:
            fields = (
                f"{number}: {{name: {literal(column.name)}, "
                f"type: {literal(types.stored(column))}, default_value: NULL}}"
                for number, column in schema.fields
            )
            options += f", schema = MAP {{{', '.join(fields)}}}"
        select = types.cast_list(schema.columns, types.stored, back=True)
        return f"SELECT {select} FROM read_parquet([{', '.join(paths)}], {options})"

    def scan_arrow(self, path: Path) -> str:
        """A SELECT of an Arrow IPC file, which is mapped and not read."""
        from headrace.engine.arrow import map_file

        view = f"arrow {next(self._numbers)}"
        with self._using(_DATABASE, _WORK), self.cursor() as cursor:
            cursor.from_arrow(map_file(path)).create_view(view)
        return f"FROM {_DATABASE}.{_WORK}.{quote(view)}"

    def release_arrow(self, scan: str) -> None:
        """Unmap the file behind what `scan_arrow` gave, so that its space can be freed."""
        self.execute(f"DROP VIEW {scan.removeprefix('FROM ')}")

    def _create(self, name: TableName) -> None:
        relation = self._relations(name)
        if relation is None:
            raise LakeError(f"The lake has no table {label(name)}.")
        self._schema(_DATABASE, name.namespace)
        target = f"{_DATABASE}.{name.sql}"
        if isinstance(relation, tuple):
            columns = ", ".join(f"{quote(column.name)} {column.type}" for column in relation)
            self.execute(f"CREATE TABLE {target} ({columns})")
        elif isinstance(relation, TableVersion) and relation.view:
            self.execute(f"CREATE VIEW {target} AS FROM {self._define_apart(relation.view)}")
        elif self.lake.is_whole(relation):
            self.execute(f"CREATE VIEW {target} AS {self.scan(relation).sql}")
        else:
            raise DataError(
                f"Files of {name} are missing from the lake's folder. Restore them, or build or "
                "import the table again."
            )

    def _define_apart(self, view: Query) -> str:
        """Define a view where its names mean what they meant to its project; return it as SQL.

        One that carries unstored queries gets a catalog of its own, as their names may be taken.
        """
        database = _DATABASE
        for name in view.reads:
            self.mount(name)
        if view.inlined:
            database = f"view_{next(self._numbers)}"
            self.execute(f"ATTACH ':memory:' AS {database}")
            for name in view.reads:
                self._alias(database, name, self.mount(name))
            for name, query in view.inlined:
                self._alias(database, name, self._define(database, query))
        return self._define(database, view)

    def _alias(self, database: str, name: TableName, target: str) -> None:
        self._schema(database, name.namespace)
        self.execute(f"CREATE VIEW {database}.{name.sql} AS FROM {target}")

    def _define(self, database: str, query: Query) -> str:
        # DuckDB looks a view's bare names up in the view's own schema.
        self._schema(database, query.namespace)
        name = f"{database}.{quote(query.namespace)}.{quote(f'./{next(self._numbers)}')}"
        body = self.anchored(query)
        for select in query.selects:
            body = selected(select, body)
        body = subquery(body)
        if query.dynamic:  # DuckDB has no views whose columns depend on the data.
            with self._using(database, query.namespace):
                self.execute(f"CREATE TABLE {name} AS FROM {body}")
        else:
            self.execute(f"CREATE VIEW {name} AS FROM {body}")
        return name

    @contextmanager
    def _using(self, database: str, namespace: str) -> Iterator[None]:
        before = getattr(self._local, "using", (_DATABASE, "main"))
        self._use(database, namespace)
        try:
            yield
        finally:
            self._use(*before)

    def _use(self, database: str, namespace: str) -> None:
        if getattr(self._local, "using", None) != (database, namespace):
            self._schema(database, namespace)
            self.execute(f"USE {database}.{quote(namespace)}")
            self._local.using = (database, namespace)

    def _schema(self, database: str, namespace: str) -> None:
        with self._locks[database]:
            if (database, namespace) not in self._done:
                self.execute(f"CREATE SCHEMA IF NOT EXISTS {database}.{quote(namespace)}")
                self._done.add((database, namespace))
