"""Bringing a table up to date with its files, by reading only those that are new or changed.

Each row has its file's name in the column `_file`, so a corrected file can replace its own rows
however the table was rewritten since. The table's `imports` say what each file held when it was
read. Both are part of the table's version, and so are right on every branch.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from headrace.cache.project_cache import ProjectCache
from headrace.core.discards import DiscardGuard
from headrace.core.errors import DataError, counted, listed
from headrace.core.names import fold, literal, quote
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.ingest.file_feed.listing import Listed, list_files, start_of
from headrace.ingest.file_reading import FileReading, check_options_apply
from headrace.ingest.files.local import NoFiles
from headrace.ingest.files.user_file import DigestedFile, UserFile
from headrace.ingest.progress import Reporter
from headrace.ingest.reader import FileRows, TypeMismatch
from headrace.ingest.scans import by_file
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.appends import imported, with_imported
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import FILE_COLUMN, Feed, Load
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.imports import ImportRequest
from headrace.pipeline.schema import Column, by_name
from headrace.write.schemas import new_schema
from headrace.write.strategies.load import load_rows

#: Readers carry the file's name as they do a Hive folder's value, under a name that no file has.
_CARRIED = f"name_{os.urandom(8).hex()}"


class _Held(NamedTuple):
    """A file whose rows the table has."""

    content: str
    #: A digest of the options that it was read and written with.
    options: str
    #: Files are numbered in the order in which they first came.
    arrival: int


class FileLoad:
    def __init__(self, session: Session, load: Load, feed: Feed, reporter: Reporter) -> None:
        self._session, self._load, self._feed, self._reporter = session, load, feed, reporter
        self._request = ImportRequest((), csv=feed.csv, from_table=feed.table, sheet=feed.sheet)
        self._reading = FileReading(session, self._request, reporter)
        self._opened: dict[str, list[DigestedFile]] = {}
        fields = load.contract.fields if load.contract else ()
        self._declared = [Column(field.name, field.type) for field in fields if field.type]
        how = (load.strategy, load.unique_key, load.cursor_column, load.deleted_column)
        self._options = digest(self._request, self._declared, how)[:16]

    def apply(self, table: TableVersion | None) -> TableVersion:
        """The table after the load."""
        load, store = self._load, self._session.lake.store
        _check_strategy(load)
        held = _held(imported(store, table)) if table and not load.restarts else {}
        try:
            files, contents = self._survey()
        except NoFiles:
            if table and any(name.startswith(start_of(self._feed.address)) for name in held):
                self._reporter.notify("No file is there now, so the table keeps its rows.")
                return table
            raise
        if table and not load.replaces:
            self._check_origins(table, files)
        # The types of a table with no rows were only guessed, from a header.
        if load.replaces or not (table and table.rows and FILE_COLUMN in by_name(table.columns)):
            load = replace(load, restarts=True)
        now = _arrived(held, contents, self._options)
        changed = [file for file in files if held.get(file.name) != now[file.name]]
        gone = held.keys() - now.keys()
        dropped = gone if load.replaces else _moved(changed, now, {n: held[n] for n in gone})
        if table and not changed and not dropped:
            return table
        # A row that a corrected file no longer has may uncover that key's row in another file.
        is_replayed = load.unique_key and (dropped or any(file.name in held for file in changed))
        changed = files if load.restarts or is_replayed else changed
        kept = {} if load.restarts else {name: held[name] for name in gone - dropped}
        written = self._written(table, load, changed, dropped, kept | now)
        self._reporter.notify(f"Read {len(changed):,} of {counted(len(files), 'file')}.")
        if not load.restarts and not dropped and not any(file.name in held for file in changed):
            return with_imported(store, written, _records({f.name: now[f.name] for f in changed}))
        return with_imported(store, replace(written, imports=()), _records(kept | now))

    def _survey(self) -> tuple[list[Listed], dict[str, str]]:
        """The files, and a digest of each. The user's cache has those of files with old stamps."""
        cache, entry = ProjectCache(self._session.root), f"files-{digest(self._load.table.key)}"
        saved = cache.load(entry, tuple[str, dict[str, tuple[str, str]]])
        last = saved[1] if saved and saved[0] == self._options and not self._load.restarts else {}
        stamps = {name: stamp for name, (stamp, _) in last.items()}
        files = list_files(self._session, self._feed.address, self._reporter, stamps)
        contents = {
            file.name: last[file.name][1]
            if file.stamp and file.stamp == stamps.get(file.name)
            else digest([each.digest for each in self._open(file)])
            for file in files
        }
        known = {file.name: (file.stamp, contents[file.name]) for file in files if file.stamp}
        if known != last:
            cache.save(entry, (self._options, known))
        return files, contents

    def _open(self, file: Listed) -> list[DigestedFile]:
        """The file, or the members of an archive."""
        if file.name not in self._opened:
            named = file.fetch()._replace(name=file.name)
            self._opened[file.name] = list(self._reading.digested([named]))
        return self._opened[file.name]

    def _check_origins(self, table: TableVersion, files: Sequence[Listed]) -> None:
        """Refuse to double rows whose file is unknown, or to lose those of removed files."""
        load, session = self._load, self._session
        if not table.rows or table.properties.get(STRATEGY) == "table":
            return
        has_names = FILE_COLUMN in by_name(table.columns)
        if not has_names and not load.restarts:
            raise DataError(
                f"{load.table} has rows that this source did not read from files, and they may be "
                "in these files too. Start it anew with --reload, or name another table."
            )
        if load.restarts and not load.may_discard:
            present = _names([file.name for file in files]).sql
            others = f" WHERE ({FILE_COLUMN} IN ({present})) IS NOT TRUE" if has_names else ""
            rows = session.count(f"FROM {subquery(session.scan(table).sql)}{others}")
            cause = f"--reload starts {load.table} anew, and it has rows from no present file."
            if refusals := list(DiscardGuard().check(load.table, rows, cause)):
                raise DataError(*refusals)

    def _written(
        self,
        table: TableVersion | None,
        load: Load,
        files: Sequence[Listed],
        dropped: set[str],
        held: dict[str, _Held],
    ) -> TableVersion:
        names = [file.name for file in files]
        try:
            parts = self._rows(None if load.restarts else table, files)
            in_order = sorted(held, key=lambda name: (held[name].arrival, name))
            return load_rows(
                self._session,
                table,
                parts,
                load,
                None if load.restarts else _names([*names, *dropped]),
                batch=digest([(name, held[name].content) for name in names]),
                files_in_order=in_order,
            )
        finally:  # If a file changed meanwhile, that is also why it could not be read.
            for each in (each for name in names for each in self._opened.get(name, ())):
                each.verify()

    def _rows(self, table: TableVersion | None, files: Sequence[Listed]) -> list[Rows]:
        members = [
            each.file._replace(folders=each.file.folders | {_CARRIED: file.name})
            for file in files
            for each in self._open(file)
        ]
        check_options_apply(self._request, {file.format for file in members})
        known = [*(table.columns if table else ()), *self._declared, Column(_CARRIED, "VARCHAR")]
        return list(map(self._named, self._parts(by_name(known), members)))

    def _parts(self, known: dict[str, Column], files: list[UserFile]) -> list[FileRows]:
        """A column that only happened to hold whole numbers so far takes fractions too."""
        try:
            return self._reading.read(TableVersion(new_schema(tuple(known.values()))), files).parts
        except DataError as error:
            mismatch = error.__cause__
            if isinstance(mismatch, TypeMismatch) and mismatch.wanted == "BIGINT":
                key = fold(mismatch.column)
                if key in known.keys() - by_name(self._declared) and known[key].type == "BIGINT":
                    with suppress(DataError):
                        return self._parts(known | {key: Column(known[key].name, "DOUBLE")}, files)
            raise

    def _named(self, part: FileRows) -> Rows:
        """The rows with their file's name, unless the table is replaced whole."""
        own = [column for column in part.rows.columns if column.name != _CARRIED]
        select = [quote(column.name) for column in own]
        if not self._load.replaces:
            if FILE_COLUMN in map(fold, (column.name for column in own)):
                raise DataError(
                    f'{part.file_with(FILE_COLUMN)}: It has a column "{FILE_COLUMN}", which is '
                    "where the table keeps each row's file. Rename it."
                )
            is_carried = len(own) < len(part.rows.columns)
            name = _CARRIED if is_carried else by_file([part.files[0].folders[_CARRIED]])
            select.append(f"{name} AS {FILE_COLUMN}")
            own.append(Column(FILE_COLUMN, "VARCHAR"))
        if not own:
            raise DataError(f"{listed(file.name for file in part.files)}: It has no columns.")
        return Rows(f"SELECT {', '.join(select)} FROM {subquery(part.rows.sql)}", tuple(own))


def _check_strategy(load: Load) -> None:
    if load.strategy == "delete_insert" or (load.cursor_column and load.strategy != "merge"):
        raise DataError(
            "Files are loaded by name and content. Use write_strategy append with no "
            '"cursor_column", or merge, or table.'
        )


def _arrived(held: dict[str, _Held], contents: dict[str, str], options: str) -> dict[str, _Held]:
    arrival = 1 + max((each.arrival for each in held.values()), default=0)
    return {
        name: _Held(content, options, held[name].arrival if name in held else arrival)
        for name, content in contents.items()
    }


def _moved(changed: Sequence[Listed], now: dict[str, _Held], gone: dict[str, _Held]) -> set[str]:
    """The old names of the files that are as they were, but whose folder is now another."""
    new = {now[file.name].content: file.matched for file in changed}
    return {
        name
        for name, old in gone.items()
        if old.content in new and f"/{name}".endswith(f"/{new[old.content]}")
    }


def _names(names: Sequence[str]) -> Rows:
    sql = f"SELECT unnest([{', '.join(map(literal, names))}]) AS {FILE_COLUMN}"
    return Rows(sql, (Column(FILE_COLUMN, "VARCHAR"),))


def _records(held: dict[str, _Held]) -> list[str]:
    """A name also stands alone, so that two branches which each read a version of it conflict."""
    return [json.dumps(each) for name in held for each in (name, [name, *held[name]])]


def _held(records: set[str]) -> dict[str, _Held]:
    entries = (json.loads(record) for record in sorted(records) if record.startswith("["))
    return {name: _Held(*rest) for name, *rest in entries}
