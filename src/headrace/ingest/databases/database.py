"""What each kind of database must be able to do, and what they all do alike."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import mmh3

from headrace.core.errors import Cancelled, DataError, counted, did_you_mean, listed
from headrace.core.names import fold, quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.databases.columns import RemoteColumn, filled, parsed

_SECONDS_PER_REPORT = 3.0
_SECONDS_PER_CHECK = 0.1


class RemoteTable(NamedTuple):
    #: What messages call it.
    name: str
    #: Its name in the database's SQL.
    sql: str
    columns: Sequence[RemoteColumn]
    #: Columns that the database keeps unique, if there are any.
    key: tuple[str, ...] = ()
    #: If the database records when each row was written: a digest of all else that can change rows.
    storage: str | None = None
    #: A predicate for the only rows that count.
    filter: str = ""

    def rows_where(self, predicate: str = "") -> str:
        """What follows FROM."""
        conditions = " AND ".join(filter(None, (self.filter, predicate)))
        return f"{self.sql} WHERE {conditions}" if conditions else self.sql


class Reading(NamedTuple):
    """Where rows go, and who is told."""

    session: Session
    notify: Callable[[str], None]
    #: The folded names of the columns to keep as the database spells them.
    as_text: Collection[str] = ()


class Fetched(NamedTuple):
    """Rows that lie in the session's scratch folder."""

    rows: Rows
    row_count: int
    #: Of the bytes that were sent.
    checksum: str


class SourceDatabase(ABC):
    """One connection, which sees all tables at one moment until it is closed."""

    #: The exceptions of its library.
    errors: ClassVar[tuple[type[Exception], ...]]
    #: Whether no two rows can have one key, even if it is NULL.
    has_strict_keys: ClassVar[bool] = True

    def __init__(self, name: str) -> None:
        #: What messages call it. It holds no password.
        self.name = name

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def describe(self, wanted: str | None, reading: Reading) -> RemoteTable:
        """Find a table or a view by the name that a user gave."""

    @abstractmethod
    def _download(
        self, query: str, columns: Sequence[RemoteColumn], session: Session, tally: "Tally"
    ) -> str:
        """Stream a query into scratch files. Gives a SELECT of those, with a `raw_name` each."""

    @abstractmethod
    def _interrupt(self) -> None:
        """From another thread, make the running query fail."""

    def _cause(self, error: Exception) -> str:
        return str(error)

    def quote(self, name: str) -> str:
        return quote(name)

    def row_hash(self, table: RemoteTable) -> str | None:
        """SQL for what `differences.row_hash` gives in the lake. None if reading all is as good."""
        return None

    def moment(self) -> int | None:
        """A mark for `written_since`, if the database records when each row was written."""
        return None

    def written_since(self, moment: int) -> str | None:
        """A predicate for at least the rows that could not be seen then. None if it cannot tell."""
        return None

    def count(self, table: RemoteTable) -> int:
        raise NotImplementedError

    def fetch(
        self, table: RemoteTable, reading: Reading, where: str = "", group_by: str = ""
    ) -> Fetched:
        sent = (c.computed or filled(c.conversion.send, self.quote(c.name)) for c in table.columns)
        query = f"SELECT {', '.join(sent)} FROM {table.rows_where(where)}"
        query += f" GROUP BY {group_by}" if group_by else ""
        tally = Tally(table.name, reading)
        raw = self._download(query, table.columns, reading.session, tally)
        return Fetched(
            parsed(raw, table.columns, table.key, table.name), tally.rows, tally.checksum
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the library's errors into ours. Theirs may hold the address, so it is dropped."""
        try:
            yield
        except self.errors as error:
            raise DataError(f"Cannot read {self.name}: {self._cause(error).rstrip('.')}.") from None

    @contextmanager
    def working(self, session: Session) -> Iterator[None]:
        """Wrap the work on one table. Cancelling the session ends a query that is waiting."""
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(_SECONDS_PER_CHECK):
                try:
                    session.check_cancelled()
                except Cancelled:
                    self._interrupt()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            with self.explaining():
                yield
        except DataError:
            session.check_cancelled()
            raise
        finally:
            finished.set()
            watcher.join()

    def _chosen(
        self, tables: Sequence[tuple[str, str]], wanted: str | None, path: Sequence[str]
    ) -> tuple[str, str]:
        """Pick among (schema, name). A bare name is sought in the schemas of `path` first."""
        names = [name if schema in path[:1] else f"{schema}.{name}" for schema, name in tables]
        if wanted is None:
            if len(tables) == 1:
                return tables[0]
            has = f"several tables: {listed(names)}. Name one with --from-table, or from_table"
            raise DataError(f"{self.name} has {has if tables else 'no table'}.")
        for spelled in (str, fold):
            bare = [each for each in tables if spelled(each[1]) == spelled(wanted)]
            for found in (
                *([each for each in bare if each[0] == schema] for schema in path),
                [each for each in tables if spelled(".".join(each)) == spelled(wanted)],
            ):
                if found[1:]:
                    raise DataError(f"{self.name}: Name one of {listed(map('.'.join, found))}.")
                if found:
                    return found[0]
        # A table of another schema never stands in for one that is gone.
        elsewhere = [".".join(each) for each in bare]
        otherwise = f"Its tables are {listed(names)}." if names else "It shows this user none."
        hint = f" Name its schema: {listed(elsewhere)}." if bare else ""
        hint = hint or did_you_mean(wanted, names, otherwise)
        raise DataError(f'{self.name} has no table "{wanted}".{hint}')


def check_names(table: str, names: Sequence[str]) -> None:
    """Raise if the lake could not tell the columns apart."""
    if not names:
        raise DataError(f"{table} has no column that this user may read.")
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(fold(name), name)) != name:
            raise DataError(
                f'{table} has the columns "{first}" and "{name}", which are one name in the lake. '
                "Read a view that renames one."
            )


class Tally:
    """Counts the rows of one download, and reports those of a long one."""

    def __init__(self, table: str, reading: Reading) -> None:
        self.rows, self._hash = 0, mmh3.mmh3_x64_128()
        self._table, self._reading = table, reading
        self._due = time.monotonic() + _SECONDS_PER_REPORT

    @property
    def checksum(self) -> str:
        return self._hash.digest().hex()

    def add(self, rows: int, sent: bytes | bytearray) -> None:
        self._reading.session.check_cancelled()
        self._hash.update(sent)
        self.rows += rows
        if (now := time.monotonic()) >= self._due:
            self._due = now + _SECONDS_PER_REPORT
            self._reading.notify(f"Reading {self._table}: {counted(self.rows, 'row')} so far.")
