"""A connection in which table names mean the lake's tables."""

import glob
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import LakeError
from headrace.core.names import TableName, literal, quote
from headrace.core.shared_columns import SharedColumns
from headrace.core.sql_text import spliced
from headrace.core.volatility import Cause
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.databases import MAIN
from headrace.engine.mounting.views import Definitions, PythonCaller
from headrace.engine.rows import Rows, no_rows, subquery
from headrace.lake.format.objects import ArrowTable, DataFile, Schema, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.virtual_names import ForeignView, at_commit
from headrace.pipeline.code import Query, Routine
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import Columns, Partition

#: What a name can resolve to. The compiler, which only binds, gives `Columns` for an empty table
#: and a `Routine` for a function with no body.
_OwnRelation = TableVersion | ArrowTable | Columns | Routine
Relation = _OwnRelation | ForeignView

_REMOTE = object()
#: With so many files that are so small, opening them is most of a scan even on a local disk.
_MANY_FILES, _FEW_ROWS = 200, 100_000


class Session(Connection):
    """Mounts each table as a DuckDB view on first use. `relations` resolves the names."""

    def __init__(
        self,
        lake: Lake | None,
        relations: Callable[[TableName], Relation | None],
        root: Path,
        timezone: str = "UTC",
        scratch: Path | None = None,
        memory_limit: str | None = None,
        python: PythonCaller | None = None,
    ) -> None:
        super().__init__(root, timezone, scratch, memory_limit)
        self.definitions = Definitions(self, self.mount, self.anchored, python)
        #: Whether all that it will write is expected to be small.
        self.has_few_rows = False
        self._lake = lake
        self._relations = relations
        self._scratch = scratch
        self._done: set[object] = set()
        self._locks: defaultdict[object, threading.RLock] = defaultdict(threading.RLock)
        self._mounting: set[TableName] = set()
        self._reserved: set[TableName] = set()

    @property
    def lake(self) -> Lake:
        assert self._lake, "a session without a lake only binds"
        return self._lake

    def scratch_path(self, suffix: str = "") -> Path:
        assert self._scratch, "a session without a scratch folder only reads"
        return self._scratch / f"{self.number()}{suffix}"

    def open(self, query: Query) -> str:
        """Mount what a query reads, switch this thread to its namespace, and return its SQL."""
        for name in query.reads:
            self.mount(name)
        self._use(MAIN, query.namespace)
        return self.anchored(query)

    def anchored(self, query: Query) -> str:
        """The query's SQL, reading its files from its project's folder.

        DuckDB tries the current folder and then this session's, so a path is made absolute
        wherever that could find another file.
        """
        if any(each.cause is Cause.TABLE_FUNCTION for each in query.volatility):
            self._is_altered = True  # `enable_logging()` would record whoever came next.
        root = self.lake.project_folder(query.folder) if query.folder else self.root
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

    def materialize(self, sql: str) -> Rows:
        """Materialize a SELECT in a work table: to read it often, or to learn its columns."""
        table = self.work_name()
        self.execute(f"CREATE TABLE {table} AS FROM {subquery(sql)}")
        return self.describe(f"FROM {table}")

    def mount(self, name: TableName) -> str:
        """Make a name readable, and return it as SQL."""
        for each in self._inputs_first(name):
            self._mount_one(each)
        return f"{MAIN}.{name.sql}"

    def reserve(self, name: TableName) -> None:
        """Leave an unmounted name to the caller, which makes it a table that can be written."""
        self.ensure_schema(MAIN, name.namespace)
        self._done.add(name)
        self._reserved.add(name)

    def unmount(self, name: TableName) -> bool:
        """Have a name resolved anew at its next use. False if it was not in use."""
        if name not in self._done or name.is_function:
            return False
        kind = "TABLE" if name in self._reserved else "VIEW"
        self.execute(f"DROP {kind} IF EXISTS {MAIN}.{name.sql}")
        self._done.remove(name)
        self._reserved.discard(name)
        return True

    def keep_from_pool(self) -> None:
        """Users' statements may leave settings and secrets behind."""
        self._is_altered = True

    def _inputs_first(self, name: TableName) -> Iterator[TableName]:
        """The name and all unmounted ones under it. A chain of views is too long to recurse on."""
        seen: set[TableName] = set()
        pending = [(name, False)]
        while pending:
            name, has_inputs = pending.pop()
            if has_inputs:
                yield name
            elif name not in seen and name not in self._done:
                seen.add(name)
                pending.append((name, True))
                relation, commit = self._resolve(name)
                if isinstance(relation, TableVersion) and relation.view:
                    reads = reversed(relation.view.reads)
                    pending += ((at_commit(n, commit) if commit else n, False) for n in reads)

    def _mount_one(self, name: TableName) -> None:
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

    def view_columns(
        self, view: Query, inputs: Mapping[TableName, TableVersion | ArrowTable]
    ) -> Columns:
        """A stored view's columns today, given those of its inputs.

        Empty tables stand in for the views that it reads, or each view of a chain would bind all
        that lie under it.
        """
        carried = dict(view.inlined)
        if not any(query.dynamic for query in (view, *carried.values())):
            stand_ins = (
                (name, Query(no_rows(table.columns), name.namespace))
                for name in view.reads
                if isinstance(table := inputs.get(name), TableVersion)
                and table.view
                and not (name.is_function or name in carried)
            )
            view = replace(view, inlined=(*stand_ins, *view.inlined))
        return self.describe(f"FROM {self.definitions.view(view)}").columns

    def scan(self, table: TableVersion | ArrowTable) -> Rows:
        """A SELECT of a table version or an Arrow file, without mounting it under a name."""
        if isinstance(table, ArrowTable):
            return Rows(self.scan_arrow(*self.lake.fetch(table)), table.columns)
        if table.view:
            return self.describe(f"FROM {self.definitions.view(table.view)}")
        files = self.lake.files(table)
        return Rows(self.scan_files(table.schema, files, spec=table.partitioning), table.columns)

    def scan_files(
        self,
        schema: Schema,
        files: list[DataFile],
        path_as: str | None = None,
        spec: Sequence[Partition] = (),
    ) -> str:
        """A SELECT of data files by field id. `path_as` adds a column with each row's file."""
        if not files:
            return no_rows(schema.columns)
        self.lake.integrity.check_readable(files)
        is_scattered = len(files) >= _MANY_FILES and all(f.rows < _FEW_ROWS for f in files)
        if is_scattered or "://" in self.source(files[0]):
            from headrace.engine.mounting.file_skipping import grouped

            # With its fields named, DuckDB binds a scan without opening a file.
            scans = [
                f"{self._scan_files(schema, group, path_as, by_id=True)} WHERE {condition}"
                for group, condition in grouped(schema, spec, files)
            ]
            if scans:
                return f"FROM ({' UNION ALL '.join(scans)})"
        return self._scan_files(schema, files, path_as)

    def _scan_files(
        self, schema: Schema, files: list[DataFile], path_as: str | None, by_id: bool = False
    ) -> str:
        paths = (literal(glob.escape(self.source(file))) for file in files)
        options = "hive_partitioning = false, can_have_nan = false"
        if path_as:
            options += f", filename = {literal(path_as)}"
        # Naming the fields triples the time to bind, and files of this layout already match them.
        if by_id or {file.layout for file in files} != {schema.layout}:
            fields = (
                f"{number}: {{name: {literal(column.name)}, "
                f"type: {literal(types.stored(column))}, default_value: NULL}}"
                for number, column in schema.fields
            )
            options += f", schema = MAP {{{', '.join(fields)}}}"
        select = types.cast_list(schema.columns, types.stored, back=True)
        return f"SELECT {select} FROM read_parquet([{', '.join(paths)}], {options})"

    def source(self, file: DataFile) -> str:
        """The path by which this session reads a data file."""
        path = self.lake.storage.source(file.path, file.size)
        if "://" in path:
            with self._locks[_REMOTE]:
                if _REMOTE not in self._done:
                    with self.cursor() as cursor:
                        cursor.register_filesystem(self.lake.storage.file_system())
                    self._is_altered = True
                    self._done.add(_REMOTE)
        return path

    def scan_arrow(self, path: Path, shared: SharedColumns | None = None) -> str:
        """A SELECT of an Arrow IPC file, which is mapped and not read."""
        from headrace.engine.arrow import map_file

        view = f"./arrow {self.number()}"
        with self.cursor() as cursor:
            cursor.from_arrow(map_file(path, shared)).create_view(view)
        database, namespace = self._in_use()
        return f"FROM {database}.{quote(namespace)}.{quote(view)}"

    def release_arrow(self, scan: str) -> None:
        """Unmap the file behind what `scan_arrow` gave, so that its space can be freed."""
        self.execute(f"DROP VIEW {scan.removeprefix('FROM ')}")

    def _resolve(self, name: TableName) -> tuple[_OwnRelation | None, str | None]:
        """What a name means and, for a view of another branch, the commit that it reads."""
        relation = self._relations(name)
        if isinstance(relation, ForeignView):
            return relation.version, relation.commit
        return relation, None

    def _create(self, name: TableName) -> None:
        relation, commit = self._resolve(name)
        if relation is None:
            raise LakeError(f"The lake has no table {label(name)}.")
        self.ensure_schema(MAIN, name.namespace)
        target = f"{MAIN}.{name.sql}"
        if isinstance(relation, tuple):
            columns = ", ".join(f"{quote(column.name)} {column.type}" for column in relation)
            self.execute(f"CREATE TABLE {target} ({columns})")
        elif isinstance(relation, Routine):
            self.definitions.function(name, relation, None)
        elif isinstance(relation, TableVersion) and relation.view and relation.view.routine:
            self.definitions.function(name, relation.view.routine, relation.view, commit)
        elif isinstance(relation, TableVersion) and relation.view:
            self.create_view(target, f"FROM {self.definitions.view(relation.view, commit)}")
        else:
            self.lake.integrity.check_readable(self.lake.result_files(relation), name)
            self.create_view(target, self.scan(relation).sql)
