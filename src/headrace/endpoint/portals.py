"""Portals: statements with their parameters bound, whose rows are sent as the client asks."""

import inspect
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.endpoint.errors import SqlError, State
from headrace.endpoint.types import PgType, pg_type
from headrace.engine.rows import subquery
from headrace.query.guard import LockedSession

Write = Callable[[memoryview], None]

_BATCH_ROWS = 8192


class OutputColumn(NamedTuple):
    name: str
    type: PgType


@dataclass
class PreparedStatement:
    sql: str
    #: The type of each parameter. 0 leaves it to the query.
    oids: list[int] = field(default_factory=list)
    #: The types of the columns, as the client was last told them.
    described: list[int] | None = None


class Portal:
    """By itself, a command that gives no rows. `action` does it and returns its tag."""

    def __init__(
        self, action: Callable[[], str | None] = str, fields: Sequence[OutputColumn] = ()
    ) -> None:
        self.action, self.fields = action, fields
        self.binary = [False] * len(fields)

    def run(self, write: Write, most_rows: int) -> str | None:
        """Send up to so many rows, or with 0 all. Returns the tag, or None if there may be more."""
        return self.action()

    def note_described(self) -> None:
        pass

    def close(self) -> None:
        pass


class QueryPortal(Portal):
    """A SELECT. It starts when its first rows are asked for, and holds one batch at a time."""

    def __init__(
        self,
        session: LockedSession,
        statement: PreparedStatement,
        sql: str,
        values: dict[str, object],
        set_path: str,
    ) -> None:
        self._session, self._statement, self._values = session, statement, values
        self._sql, self._set_path = sql, set_path
        with session.cursor(sql) as cursor:
            cursor.execute(set_path)
            bound = cursor.sql(sql, params=values)
            columns = zip(bound.columns, bound.types, strict=True)
        super().__init__(fields=[OutputColumn(name, pg_type(str(kind))) for name, kind in columns])
        self._batches = self._read()
        self._unsent = pa.array([], pa.large_binary())

    def run(self, write: Write, most_rows: int) -> str | None:
        if self._statement.described not in (None, self._oids()):
            # Drivers know PostgreSQL's words for this, and prepare the statement again.
            message = "cached plan must not change result type"
            raise SqlError(State.NOT_SUPPORTED, message, "RevalidateCachedQuery")
        self.action()
        sent = self.send(write, most_rows or None)
        return None if most_rows and sent == most_rows else f"SELECT {sent}"

    def send(self, write: Write, most_rows: int | None) -> int:
        sent = 0
        while sent != most_rows:
            if not len(self._unsent):
                with self._session.cursor():  # It translates DuckDB's errors.
                    if (batch := next(self._batches, None)) is None:
                        break
                self._unsent = batch
            rows = self._unsent[: most_rows and most_rows - sent]
            self._unsent = self._unsent[len(rows) :]
            write(_joined(rows))
            sent += len(rows)
        return sent

    def choose_formats(self, binary: list[bool]) -> None:
        if binary != self.binary and inspect.getgeneratorstate(self._batches) != "GEN_CREATED":
            raise SqlError(State.NOT_SUPPORTED, "Fetch all of a cursor's rows in one format.")
        self.binary = binary

    def note_described(self) -> None:
        self._statement.described = self._oids()

    def close(self) -> None:
        self._batches.close()

    def _oids(self) -> list[int]:
        return [each.type.oid for each in self.fields]

    def _read(self) -> Generator[pa.Array, None, None]:
        """Batches of DataRow messages."""
        columns = [
            (f"c{number}", each.type, is_binary)
            for number, (each, is_binary) in enumerate(zip(self.fields, self.binary, strict=True))
        ]
        select = ", ".join((t.binary if binary else t.text).format(c) for c, t, binary in columns)
        names = ", ".join(name for name, *_ in columns)
        with self._session.own_cursor() as cursor:
            cursor.execute(self._set_path)
            sql = f"SELECT {select} FROM {subquery(self._sql)} _({names})"
            # `execute` would hold the whole result.
            for batch in cursor.sql(sql, params=self._values).to_arrow_reader(_BATCH_ROWS):
                yield _data_rows(
                    [
                        _packed(values, kind) if is_binary else values.cast(pa.large_binary())
                        for values, (_, kind, is_binary) in zip(batch.columns, columns, strict=True)
                    ]
                )


class FetchPortal(Portal):
    """FETCH or MOVE: the next rows of a cursor, or with None all that are left."""

    def __init__(self, cursor: QueryPortal, count: int | None, is_move: bool) -> None:
        super().__init__(fields=() if is_move else cursor.fields)
        self._cursor, self._count = cursor, count

    def run(self, write: Write, most_rows: int) -> str:
        if not self.fields:
            return f"MOVE {self._cursor.send(lambda _: None, self._count)}"
        self._cursor.choose_formats(self.binary)
        return f"FETCH {self._cursor.send(write, self._count)}"


def _packed(values: pa.Array, kind: PgType) -> pa.Array:
    packed = [None if value is None else kind.pack(value) for value in values.to_pylist()]
    return pa.array(packed, pa.large_binary())


def _data_rows(columns: Sequence[pa.Array]) -> pa.Array:
    """For each row a message: its size, the number of values, and each value after its size."""

    def constant(data: bytes) -> pa.Scalar:
        return pa.scalar(data, pa.large_binary())

    parts, total = [], 6 + 4 * len(columns)
    for column in columns:
        sizes = pc.binary_length(column).fill_null(-1).to_numpy()
        parts += [_int32s(sizes), column]
        total += np.maximum(sizes, 0)
    head = (constant(b"D"), _int32s(total), constant(len(columns).to_bytes(2)))
    return pc.binary_join_element_wise(*head, *parts, constant(b""), null_handling="replace")


def _int32s(numbers: object) -> pa.Array:
    array = np.asarray(numbers, ">i4")
    fixed = pa.Array.from_buffers(pa.binary(4), len(array), [None, pa.py_buffer(array)])
    return fixed.cast(pa.large_binary())


def _joined(rows: pa.Array) -> memoryview:
    _, offsets, data = rows.buffers()
    bounds = np.frombuffer(offsets, np.int64)
    return memoryview(data)[bounds[rows.offset] : bounds[rows.offset + len(rows)]]
