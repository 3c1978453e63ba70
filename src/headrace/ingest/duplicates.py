"""Keeping an import from adding rows that an earlier one added.

A table stores the digest of each file imported into it, and a file with the same digest is skipped.
A file that has grown since, as a log does, has a new digest. To notice that, the table also stores
records of the form "SOURCE STATE": which file it was, and what it held. No digest has a space.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path, PurePath

from headrace.core.errors import DataError, listed
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.user_file import DigestedFile, UserFile
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import by_name

_DATE = re.compile(r"(?<!\d)(19|20)\d\d[-_.]?[01]\d")
#: These formats have checks of their own.
_TABLES = ("duckdb", "iceberg")
#: A text file's state is its size, and a digest of this many bytes at its start and at its end.
_SAMPLE_BYTES = 2**16


def without_duplicates(
    files: Sequence[DigestedFile], held: Collection[str], notify: Callable[[str], None]
) -> tuple[list[DigestedFile], tuple[str, ...]]:
    """The files whose content is in neither the table nor an earlier file; the others' names."""
    new: dict[str, DigestedFile] = {}
    old, copies = [], []
    for each in files:
        if each.digest in held:
            old.append(each.file.name)
        elif (first := new.setdefault(each.digest, each)) is not each:
            copies.append((each.file.name, first.file.name))
    anyway = "--import-duplicate-files imports such files anyway."
    if old:
        notify(f"Skipped {listed(old)}, whose content is already in the table. {anyway}")
    if copies:
        pairs = listed(f"{name} (the same content as {first})" for name, first in copies)
        notify(f"Skipped {pairs}. {anyway}")
    return list(new.values()), (*old, *(name for name, _ in copies))


class OverlapCheck:
    """Each method raises if the table has some of a file's rows, and else adds to `records`."""

    def __init__(self, session: Session, table: TableVersion | None, held: Collection[str]) -> None:
        self._session, self._table = session, table
        #: For the table to store.
        self.records: set[str] = set()
        self._earlier: defaultdict[str, set[str]] = defaultdict(set)
        for record in held:
            source, _, state = record.partition(" ")
            if state:
                self._earlier[source].add(state)

    def by_prefix(self, file: UserFile, has_header: bool = False) -> None:
        """For text: whether it starts with all that an imported file of the same name held."""
        source, size = _source(file), file.path.stat().st_size
        for state in self._earlier[source]:
            end = int(state.partition(" ")[0])
            if end < size and state == _state(file.path, end):
                raise _overlap(file)
        with file.path.open("rb") as lines:
            is_header_alone = has_header and len(lines.readline()) == size
        if size and not is_header_alone:
            self.records.add(f"{source} {_state(file.path, size)}")

    def by_data_files(self, file: UserFile, table_id: str, data_files: Iterable[str]) -> None:
        """For a table made of immutable files: whether any of those was imported."""
        source, states = digest(table_id), set(map(digest, data_files))
        if states & self._earlier[source]:
            raise _overlap(file)
        self.records.update(f"{source} {state}" for state in states)

    def by_rows(self, file: UserFile, rows: Rows) -> None:
        """For a database that was imported before: whether the table has any of its rows."""
        self.records.add(f"{_source(file)} database")
        if self._earlier[_source(file)]:
            self._check_rows(file, rows)

    def by_name(
        self,
        files: Sequence[DigestedFile],
        parts: Iterable[tuple[Sequence[UserFile], Rows]],
        notify: Callable[[str], None],
    ) -> None:
        """For a file that comes again under its name, corrected.

        A name such as today.csv may well hold new rows, unless some of them are as before. A path
        with a date in its name is taken for the same file, whatever it holds.
        """
        for each in (each for each in files if _DATE.search(PurePath(each.file.name).name)):
            if self._earlier[path := digest(os.path.abspath(each.file.name))] - {each.digest}:
                raise _overlap(each.file)
            self.records.add(f"{path} {each.digest}")
        self.records.update(f"{digest(_source(each.file))} {each.digest}" for each in files)
        for read, rows in parts:
            sources = {_source(file): file for file in read if file.format not in _TABLES}
            again = [f for s, f in sources.items() if self._earlier[s] or self._earlier[digest(s)]]
            if again:
                self._check_rows(again[0], rows)
                notify(
                    f"The table has other rows from an earlier {listed(f.name for f in again)}, "
                    "and keeps them. If these correct those, import with --mode replace, or "
                    "declare a source with `from`."
                )

    def _check_rows(self, file: UserFile, rows: Rows) -> None:
        session, table = self._session, self._table
        known = by_name(table.columns) if table else {}
        shared = [
            f"TRY_CAST({quote(c.name)} AS {known[fold(c.name)].type})::VARCHAR"
            for c in rows.columns
            if fold(c.name) in known and known[fold(c.name)].type != types.NULL
        ]
        if table and shared:
            new, old = (
                f"SELECT {', '.join(shared)} FROM ({each.sql})"
                for each in (rows, session.scan(table))
            )
            if session.execute(f"FROM ({new} INTERSECT {old}) LIMIT 1"):
                raise _overlap(file)


def _source(file: UserFile) -> str:
    return digest(file.format, PurePath(file.name).name, sorted(file.folders.items()))


def _state(path: Path, end: int) -> str:
    """A digest of the file's first `end` bytes, and of whether they stop in mid-line."""
    with path.open("rb") as file:
        start = file.read(min(end, _SAMPLE_BYTES))
        file.seek(max(end - _SAMPLE_BYTES, 0))
        last = file.read(min(end, _SAMPLE_BYTES))
        is_cut = not last.endswith((b"\n", b"\r")) and file.read(1) not in b"\r\n"
    return f"{end} {hashlib.sha256(start + last + bytes(is_cut)).hexdigest()[:32]}"


def _overlap(file: UserFile) -> DataError:
    return DataError(
        f"{file.name}: The table has rows from an earlier state of it, which would be there twice. "
        "Pass --mode replace to have it as it is now, import only its new rows, or pass "
        "--import-duplicate-files to add all of them. A source with `from` lets a corrected file "
        "replace its own rows."
    )
