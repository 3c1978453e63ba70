"""The lake's tables as they are at each point of a run in which statements may change them.

A session reads a table through a view of its files. For a statement to change it, it is loaded into
a DuckDB table of that name, and saved as a new version once something needs its files.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from headrace.checks.equality import have_equal_rows
from headrace.core.errors import DataError
from headrace.core.names import TableName, fold
from headrace.core.secrets.masking import without_values
from headrace.core.sql_text import masked
from headrace.core.volatility import Cause, Volatility
from headrace.engine.databases import MAIN
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.lake.format.objects import InputHistory, Owner, Progress, TableVersion
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.schema import by_name, names_and_types
from headrace.runner.outputs import Outputs
from headrace.write import writes
from headrace.write.schemas import new_schema

#: The property that keeps a table's defaults and constraints, with the layout that they are for.
DEFINITION = "definition"
#: In a cursor model's progress, it matches the content of no table.
_REWRITTEN = "rewritten"
_CONSTRAINT = re.compile(r"\b(DEFAULT|PRIMARY KEY|UNIQUE|CHECK|NOT NULL)\b")
_NOT_KEPT = re.compile(r"\b(FOREIGN KEY|GENERATED ALWAYS)\b")


class LiveTables:
    def __init__(
        self,
        session: Session,
        outputs: Outputs,
        base: Snapshot,
        owner: Owner,
        staged: dict[TableName, TableVersion | None],
        only: Collection[TableName | None] | None = None,
    ) -> None:
        """With `only`, statements may change no other table of the owner's."""
        self._session, self._outputs, self._base = session, outputs, base
        self._owner, self._staged, self._only = owner, staged, only
        self._loaded: set[TableName] = set()
        #: The loaded tables that have changed. For one that only gained rows, how many it had.
        self._unsaved: dict[TableName, int | None] = {}
        #: What statements have changed, in order. A name may repeat.
        self.changed: list[TableName] = []
        #: The names that deferred code has asked about, whether or not they existed.
        self.asked: set[TableName] = set()
        #: Whether it saw what the run then changed, or may have, so that a next run could differ.
        self.saw_old_state = False

    @cached_property
    def names(self) -> dict[TableName, TableName]:
        """Every table and view, with its name as it is spelled."""
        return {e.name: e.name for e in self._base.entries() if not e.name.is_function}

    def listing(self) -> list[TableName]:
        self.saw_old_state = True
        return list(self.names.values())

    def has(self, name: TableName) -> bool:
        self.asked.add(name)
        return name in self.names

    def version(self, name: TableName) -> TableVersion | None:
        """As it was last saved."""
        return self._staged[name] if name in self._staged else self._base.get(name)

    def is_view(self, name: TableName) -> bool:
        version = None if name in self._loaded else self.version(name)
        return bool(version and version.view)

    def is_fingerprinted(self, name: TableName) -> bool:
        """False for a view that the plan did not foresee, as it may read files or the clock."""
        return not self.is_view(name) or bool(self._outputs.identity(name))

    def columns(self, name: TableName) -> list[tuple[str, str]]:
        version = None if name in self._loaded else self.version(name)
        if version and not version.view:
            return [(column.name, column.type) for column in version.columns]
        columns = self._session.describe(f"FROM {self.mount(name)}").columns
        return [(column.name, column.type) for column in columns]

    def snapshot_of(self, name: TableName) -> Snapshot:
        """A commit that has this one table as it is now."""
        self.save([name])
        if name not in self._staged:
            return self._base
        return stage(self._base, {name: self._staged[name]}, CommitMetadata("Hook", draft=True))

    def under(self, names: Iterable[TableName]) -> set[TableName]:
        """These, and all that they read through views and sources."""
        found, pending = set[TableName](), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                table = self._outputs.tables.get(name) or self.version(name)
                if isinstance(table, TableVersion) and table.view:
                    pending += table.view.reads
        return found

    def provide(self, names: Iterable[TableName]) -> None:
        """Let steps and the session read them, though the plan may not have foreseen that."""
        self.asked |= (under := self.under(names))
        for name in under:
            if name not in self._outputs.tables and (version := self.version(name)):
                self._outputs.put(name, version)

    def mount(self, name: TableName) -> str:
        self.provide([name])
        return self._session.mount(name)

    def note_built(self, name: TableName, is_stored: bool) -> None:
        """A step has given the name a new meaning."""
        self.saw_old_state |= name in self.asked
        self._loaded.discard(name)
        self._remount(name)
        if is_stored:
            self.names.setdefault(name, name)

    def note_appended(self, name: TableName, built: TableVersion) -> None:
        """Keep an append's record of the rows that it has had, though its hooks changed them."""
        if (version := self._staged.get(name)) and version.content != built.content:
            progress = built.progress or Progress({"": InputHistory(built.bare)})
            self._staged[name] = replace(version, progress=progress)

    def load(self, name: TableName) -> None:
        """Make a table one that statements can change."""
        if name in self._loaded:
            return
        version, session, target = self._own(name), self._session, f"{MAIN}.{name.sql}"
        if not version or version.view:
            raise DataError(f"{name} is a view, so it has no rows to change.")
        session.lake.integrity.check_inputs({str(name): session.lake.files(version)}, float("inf"))
        rows = session.scan(version).sql
        self.provide([name])
        session.unmount(name)
        session.reserve(name)
        layout, definition = version.properties.get(DEFINITION, ("", ""))
        if layout == version.schema.layout:
            session.execute(f"CREATE TABLE {target} {definition}; INSERT INTO {target} {rows}")
        else:
            session.execute(f"CREATE TABLE {target} AS {rows}")
        self._loaded.add(name)

    def note_change(self, name: TableName, only_inserts: bool = False) -> None:
        """Call it before the statement runs."""
        version = self.version(name) if only_inserts else None
        if version:  # Row ids count on from the highest, whatever has been deleted.
            last = f"SELECT coalesce(max(rowid) + 1, 0) FROM {MAIN}.{name.sql}"
            self._unsaved.setdefault(name, self._session.execute(last)[0][0])
        else:
            self._unsaved[name] = None

    @contextmanager
    def creating(self, name: TableName, is_read: bool) -> Iterator[None]:
        """Around a statement that creates the table, perhaps from its own old rows."""
        self._own(name)
        if is_read:
            self.load(name)
        stood_aside = name not in self._loaded
        if stood_aside:
            self._session.unmount(name)
            self._session.reserve(name)
        try:
            yield
        except QueryError:
            if stood_aside:
                self._remount(name)
            raise
        self._loaded.add(name)
        self._unsaved[name] = None
        self.names.setdefault(name, name)

    def put(self, name: TableName, version: TableVersion | None) -> None:
        """Replace a table or a view, or drop it."""
        old = self._own(name)
        self._loaded.discard(name)
        self._unsaved.pop(name, None)
        self._stage(name, version and _in_place_of(old, version))
        self._remount(name)

    def save(self, names: Iterable[TableName] | None = None) -> None:
        """Stage what statements have done to these tables and those under them, or else to all."""
        wanted = self.under(names) if names is not None and self._unsaved else self._unsaved
        for name in [name for name in self._unsaved if name in wanted]:
            old = self.version(name)
            new = self._written(name, old, self._unsaved.pop(name))
            if not (old and self._are_equal(old, new)):
                # A hook that does the same on each build then gives its readers nothing to redo.
                published = self._base.get(name)
                if published and self._are_equal(published, new):
                    new = replace(published, properties=new.properties)
                self._stage(name, _in_place_of(old, new))

    def _written(
        self, name: TableName, old: TableVersion | None, first_new: int | None
    ) -> TableVersion:
        session, source = self._session, f"FROM {MAIN}.{name.sql}"
        partitioning = old.partitioning if old else ()
        if old and first_new is not None:
            added = session.describe(f"{source} WHERE rowid >= {first_new}")
            if session.count(source) - session.count(added.sql) == old.rows:
                return writes.append(session, old, added, name, partitioning, os.urandom(16).hex())
        new = writes.create(session, session.describe(source), name, partitioning)
        [(sql,)] = session.execute(
            "SELECT sql FROM duckdb_tables() WHERE database_name = ? "
            "AND lower(schema_name) = lower(?) AND lower(table_name) = lower(?)",
            *(MAIN, name.namespace, name.name),
        )
        code = masked(sql)
        if clause := _NOT_KEPT.search(code):
            raise DataError(f"A lake cannot keep the {clause[0]} of {name}. Take it out.")
        if not _CONSTRAINT.search(code):
            return new
        if without_values(sql) != sql:
            raise DataError(f"A default or constraint of {name} holds a secret. Take it out.")
        definition = sql[code.index("(") : code.rindex(")") + 1]
        return replace(new, properties={DEFINITION: [new.schema.layout, definition]})

    def _are_equal(self, a: TableVersion, b: TableVersion) -> bool:
        def shape(each: TableVersion) -> object:
            return each.rows, names_and_types(each.columns), each.properties.get(DEFINITION)

        return shape(a) == shape(b) and have_equal_rows(self._session, a, b)

    def _stage(self, name: TableName, version: TableVersion | None) -> None:
        self._staged[name] = version
        if version == self._base.get(name):
            del self._staged[name]
        if version:
            self.names.setdefault(name, name)
        else:
            self.names.pop(name, None)
        self._outputs.put(name, version)
        self._outputs.outdate_readers(name)
        self.changed.append(name)
        self.saw_old_state = True

    def _remount(self, name: TableName) -> None:
        """The views over it that are mounted already will not ask for it again."""
        if self._session.unmount(name) and name in self._outputs.tables:
            self.mount(name)

    def _own(self, name: TableName) -> TableVersion | None:
        version = self.version(name)
        if version and version.owner and not self._owner.matches(version.owner):
            raise DataError(f"{name} belongs to {version.owner}. Change it there.")
        if version and version.owner and self._only is not None and name not in self._only:
            raise DataError(
                f"{name} belongs to a model or a loader, and its audits would miss this change. "
                "Make it in that node, or in a hook."
            )
        return version


def _in_place_of(old: TableVersion | None, new: TableVersion) -> TableVersion:
    """New rows with the old table's owner and docs. A table that a statement made has no owner."""
    old = old or TableVersion(new_schema(()))
    docs = {key: column.doc for key, column in by_name(old.columns).items()}
    columns = tuple(replace(column, doc=docs.get(fold(column.name))) for column in new.columns)
    properties = {key: value for key, value in old.properties.items() if key != DEFINITION}
    # A cursor model's progress holds input rows that are nowhere else.
    progress = old.progress if old.progress and old.progress.content and not new.view else None
    return TableVersion(
        replace(new.schema, columns=columns),
        new.manifests,
        new.partitioning,
        new.view,
        old.description,
        old.owner,
        # Its model's code no longer accounts for its rows.
        old.fingerprint and old.fingerprint.with_volatility(Volatility(Cause.STATEMENT)),
        properties | new.properties,
        old.inputs,
        old.imports,
        new.compacted,
        progress=progress and replace(progress, content=_REWRITTEN),
    )
