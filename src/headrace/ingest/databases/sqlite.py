"""Reading a SQLite file in one transaction. Its columns can hold values of any type."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.session import Session
from headrace.ingest.databases.columns import (
    KEEP_AS_TEXT,
    UTC_INSTANT,
    RemoteColumn,
    TypeMapping,
)
from headrace.ingest.databases.cursors import download_batches
from headrace.ingest.databases.database import (
    Reading,
    RemoteTable,
    SourceDatabase,
    Tally,
    check_names,
)

_TABLES = r"""
SELECT 'main', name FROM sqlite_master
WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name
"""
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"


def _matching(pattern: str, kind: str, parse: str = "") -> TypeMapping:
    value = parse or f"TRY_CAST({{}} AS {kind})"
    return TypeMapping(kind, f"CASE WHEN regexp_full_match({{}}, '{pattern}') THEN {value} END")


#: By SQLite's name for how a value is stored.
_STORED = {
    "integer": TypeMapping("BIGINT"),
    "real": TypeMapping(
        "DOUBLE", send="CASE {} WHEN 9e999 THEN 'inf' WHEN -9e999 THEN '-inf' ELSE {} END"
    ),
    "text": TypeMapping("VARCHAR"),
    "blob": TypeMapping("BLOB"),
}
_BOOLEAN = TypeMapping("BOOLEAN", "CASE WHEN {} IN (0, 1) THEN {} = 1 END")
_TEXT_BOOLEAN = _matching("(?i)t|f|true|false", "BOOLEAN")
_DATE = _matching(f"{_DAY}([ T]00:00(:00(\\.0+)?)?)?", "DATE")
_TIME = _matching(_CLOCK, "TIME")
_TIMESTAMP = _matching(f"{_DAY}([ T]{_CLOCK})?", "TIMESTAMP")
#: A time with no zone among those with one is in UTC, as in SQLite's own functions.
_INSTANT = _matching(
    f"{_DAY}([ T]{_CLOCK} ?{_ZONE}?)?",
    types.TIMESTAMPTZ,
    "if(regexp_matches({}[12:], '[Z+-]'), TRY_CAST(regexp_replace({}, "
    f"'^(.{{16}}) ?([Z+-])', '\\1:00\\2') AS TIMESTAMPTZ), {UTC_INSTANT})",
)
#: SQLite's own text of a real has 15 digits, which may not be enough.
_AS_TEXT = TypeMapping(
    "VARCHAR",
    send="CASE WHEN typeof({}) = 'real' THEN quote({}) ELSE CAST({} AS TEXT) END",
)


class Sqlite(SourceDatabase):
    errors = (sqlite3.Error,)
    has_strict_keys = False

    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name)
        if not path.is_file():
            raise DataError(f"{name}: No database is there. Check the path.")
        #: How each column of the table that was last described stores its values.
        self._kinds: dict[str, str] = {}
        with self.explaining():
            address = f"{path.absolute().as_uri()}?mode=ro"
            self._connection = sqlite3.connect(address, 30, uri=True, check_same_thread=False)
            try:
                self._connection.execute("BEGIN")
                self._tables = self._all(_TABLES)  # The first read fixes the moment.
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    def _interrupt(self) -> None:
        self._connection.interrupt()

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()

    def describe(self, wanted: str | None, reading: Reading) -> RemoteTable:
        _, name = self._chosen(self._tables, wanted, ["main"])
        found = self._all(
            "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1", name
        )
        check_names(name, [row[0] for row in found])
        table = RemoteTable(name, quote(name), (), tuple(row[0] for row in found if row[2]))
        declared = {name: kind.upper() for name, kind, _ in found}
        typed = [name for name in declared if fold(name) not in reading.as_text]
        stored = {name: self._storage(table, quote(name), declared[name]) for name in typed}
        self._check_storage(table, stored, table.key or list(declared)[:3])
        self._kinds = {name: _STORED[stored.get(name, "text")].type for name in declared}
        own = {n: self._conversion(table, quote(n), declared[n], stored[n]) for n in typed}
        return table._replace(columns=[RemoteColumn(n, own.get(n, _AS_TEXT)) for n in declared])

    def _first(self, table: RemoteTable, select: str, where: str) -> Any:
        query = f"SELECT {select} FROM {table.sql} WHERE {where} LIMIT 1"
        return next(iter(self._all(query)), None)

    def _storage(self, table: RemoteTable, name: str, declared: str) -> str:
        """How the values of a column should be stored: as declared, or else as the first is."""
        if stored := _affinity(declared):
            return stored
        if not (first := self._first(table, f"typeof({name})", f"{name} IS NOT NULL")):
            return _expected_storage(declared)
        has_reals = first[0] == "integer" and self._first(table, "1", f"typeof({name}) = 'real'")
        return "real" if has_reals else str(first[0])

    def _check_storage(
        self, table: RemoteTable, stored: Mapping[str, str], key: Sequence[str]
    ) -> None:
        """Raise for a value that is not stored like the rest of its column."""
        cases = " ".join(
            f"WHEN {_misfit(quote(column), kind)} THEN {number}"
            for number, (column, kind) in enumerate(stored.items())
        )
        culprit = f"CASE {cases} END"
        if not stored or not (found := self._first(table, culprit, f"{culprit} IS NOT NULL")):
            return
        column = list(stored)[found[0]]
        shown = ", ".join(f"substr(quote({quote(each)}), 1, 60)" for each in (column, *key))
        value, *row = self._first(table, shown, _misfit(quote(column), stored[column]))
        where = ", ".join(f"{name} = {each}" for name, each in zip(key, row, strict=True))
        raise DataError(
            f'Column "{column}" of {table.name} is {_STORED[stored[column]].type}, but holds '
            f"{value} in the row with {where}. {KEEP_AS_TEXT}"
        )

    def _conversion(self, table: RemoteTable, name: str, declared: str, stored: str) -> TypeMapping:
        """The declared type, if the values are stored in a way that can spell it."""
        if declared.startswith("BOOL"):
            return {"integer": _BOOLEAN, "text": _TEXT_BOOLEAN}.get(stored, _STORED[stored])
        if stored == "text" and declared.startswith(("DATETIME", "TIMESTAMP")):
            is_zoned = f"substr({name}, 12) GLOB {literal('*[Z+-]*')}"
            return _INSTANT if self._first(table, "1", is_zoned) else _TIMESTAMP
        if stored == "text" and declared in ("DATE", "TIME"):
            return _DATE if declared == "DATE" else _TIME
        sized = re.fullmatch(r"(?:DECIMAL|NUMERIC) *\( *(\d+) *, *(\d+) *\)", declared)
        if sized and stored in ("integer", "real") and 0 < int(sized[2]) <= int(sized[1]) <= 38:
            precision, scale = int(sized[1]), int(sized[2])
            limit = 10 ** (min(precision, types.DIGITS_OF_A_DOUBLE) - scale)
            rounded = f"round({name} * 1e{scale}) / 1e{scale}"
            if not self._first(table, "1", f"abs({name} + 0.0) >= {limit} OR {rounded} <> {name}"):
                kind = f"DECIMAL({precision},{scale})"
                return TypeMapping(kind, f"TRY_CAST({{}}::VARCHAR AS {kind})")
        return _STORED[stored]

    def _download(
        self, query: str, columns: Sequence[RemoteColumn], session: Session, tally: Tally
    ) -> str:
        kinds = [self._kinds[column.name] for column in columns]
        cursor = self._connection.execute(query)
        return download_batches(cursor.fetchmany, kinds, session, tally)


def _misfit(name: str, stored: str) -> str:
    """A predicate for values that are stored otherwise. A small integer is as good as a real."""
    other = f"typeof({name}) NOT IN ('null', '{stored}')"
    is_small = f"typeof({name}) = 'integer' AND {name} BETWEEN -{2**53} AND {2**53}"
    return f"{other} AND NOT ({is_small})" if stored == "real" else other


def _affinity(declared: str) -> str | None:
    """How SQLite tries to store a column's values. None if it keeps them as they come."""
    rules = {"integer": "INT", "text": "CHAR|CLOB|TEXT", "real": "REAL|FLOA|DOUB"}
    return next((stored for stored, words in rules.items() if re.search(words, declared)), None)


def _expected_storage(declared: str) -> str:
    """For a column with no value yet."""
    rules = {"integer": "BOOL", "real": "DEC|NUM", "blob": "BLOB"}
    return next((stored for stored, words in rules.items() if re.search(words, declared)), "text")
