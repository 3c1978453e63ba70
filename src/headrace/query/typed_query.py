"""A query that a person typed into the web view, which runs in a guarded session."""

import threading
from collections.abc import Callable
from typing import TypeVar

from headrace.core.errors import Cancelled, DataError
from headrace.core.names import quote
from headrace.core.results import Preview
from headrace.engine import types
from headrace.engine.previews import preview
from headrace.engine.rows import Rows, selected
from headrace.engine.session import Session
from headrace.pipeline.schema import Column
from headrace.query.guard import GuardedSession, open_guarded
from headrace.query.limits import QueryLimits
from headrace.workspace.workspace import Workspace

T = TypeVar("T")

_MOST_CSV_BYTES = 200 * 10**6


class TypedQuery:
    """One thread runs it, and any other can `cancel` it."""

    def __init__(self, workspace: Workspace, ref: str, sql: str, limits: QueryLimits) -> None:
        self._workspace, self._ref, self._sql, self._limits = workspace, ref, sql, limits
        self._session: GuardedSession | None = None
        self._cancelled = threading.Event()

    def first_rows(self, limit: int) -> tuple[Preview, str]:
        """With the commit that they came from."""

        def read(session: Session, rows: Rows) -> tuple[Preview, str]:
            assert self._session
            return preview(session, rows, limit), self._session.connection.names.snapshot.id

        return self._read(read)

    def csv(self) -> bytes:
        """All rows. Text is quoted, and NULL is an empty field."""
        return self._read(_csv)

    def cancel(self) -> None:
        self._cancelled.set()
        if self._session:
            self._session.cancel()

    def _read(self, consume: Callable[[Session, Rows], T]) -> T:
        def unless_cancelled(session: Session, rows: Rows) -> T:
            if self._cancelled.is_set():
                raise Cancelled("Cancelled.")
            return consume(session, rows)

        with open_guarded(self._workspace, self._ref, self._limits) as self._session:
            return self._session.read(self._sql, unless_cancelled)


def _csv(session: Session, rows: Rows) -> bytes:
    import pyarrow
    import pyarrow.csv

    from headrace.engine.arrow import stream

    # Arrow writes these as DuckDB does, and without quotes.
    plain = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "BOOLEAN")
    columns = tuple(
        each if types.parse(each.type).kind in plain else Column(each.name, "VARCHAR")
        for each in rows.columns
    )
    select = ", ".join(f"{quote(c.name)}::{c.type} AS {quote(c.name)}" for c in columns)
    sink = pyarrow.BufferOutputStream()
    with (
        stream(session, Rows(selected(select, rows.sql), columns)) as reader,
        pyarrow.csv.CSVWriter(sink, reader.schema) as writer,
    ):
        for batch in reader:
            writer.write(batch)
            if sink.tell() > _MOST_CSV_BYTES:
                raise DataError(
                    f"A download can have {_MOST_CSV_BYTES // 10**6} MB. Ask for fewer rows, or "
                    "write them to a file with `headrace query`."
                )
    return bytes(sink.getvalue())
