"""Sources that bring rows again which an earlier import took from them, as a growing log does.

Beside the digests of its files, a table keeps a few traces of each. Their words are set apart by
spaces, which no digest has.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PurePath

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.local import UserFile
from headrace.lake.format.objects import TableVersion
from headrace.model.fingerprint import digest
from headrace.model.schema import by_name

#: A file's earlier state is known by its size and by this much of its start and of its end.
_SAMPLE_BYTES = 2**16


class Repeats:
    """Each method notes a source's traces, and raises if the table has some of its rows."""

    def __init__(self, held: Collection[str]) -> None:
        self.traces: set[str] = set()
        self._earlier: defaultdict[str, set[str]] = defaultdict(set)
        for trace in held:
            source, _, state = trace.partition(" ")
            if state:
                self._earlier[source].add(state)

    def text(self, file: UserFile) -> None:
        """A CSV or JSON Lines file repeats rows if it goes on where one of its name ended."""
        source, size = _source(file), file.path.stat().st_size
        for state in self._earlier[source]:
            end = int(state.partition(" ")[0])
            if end < size and state == _state(file.path, end):
                raise _repeating(file)
        with file.path.open("rb") as lines:
            is_header_alone = file.format == "csv" and len(lines.readline()) == size
        if size and not is_header_alone:
            self.traces.add(f"{source} {_state(file.path, size)}")

    def iceberg(self, file: UserFile, uuid: object, data_files: Iterable[str]) -> None:
        source, states = digest(str(uuid)), set(map(digest, data_files))
        if states & self._earlier[source]:
            raise _repeating(file)
        self.traces.update(f"{source} {state}" for state in states)

    def database(
        self, session: Session, file: UserFile, rows: Rows, table: TableVersion | None
    ) -> None:
        """A DuckDB file has no parts that last, so its rows themselves are looked for."""
        source = _source(file)
        self.traces.add(f"{source} database")
        known = by_name(table.columns) if table and self._earlier[source] else {}
        shared = [f"{quote(c.name)}::VARCHAR" for c in rows.columns if fold(c.name) in known]
        if table and shared:
            new, old = (
                f"SELECT {', '.join(shared)} FROM ({each.sql})"
                for each in (rows, session.scan(table))
            )
            if session.execute(f"FROM ({new} INTERSECT {old}) LIMIT 1"):
                raise _repeating(file)


def _source(file: UserFile) -> str:
    return digest(file.format, PurePath(file.name).name, sorted(file.folders.items()))


def _state(path: Path, end: int) -> str:
    """Of the file's first `end` bytes. It differs if those stop in the middle of a line."""
    with path.open("rb") as file:
        start = file.read(min(end, _SAMPLE_BYTES))
        file.seek(max(end - _SAMPLE_BYTES, 0))
        last = file.read(min(end, _SAMPLE_BYTES))
        is_cut = not last.endswith((b"\n", b"\r")) and file.read(1) not in b"\r\n"
    return f"{end} {hashlib.sha256(start + last + bytes(is_cut)).hexdigest()[:32]}"


def _repeating(file: UserFile) -> DataError:
    return DataError(
        f"{file.name}: The table has rows from an earlier state of it, which would be there twice. "
        "Pass --mode replace to have it as it is now, import only its new rows, or pass "
        "--import-duplicate-files to add all of them."
    )
