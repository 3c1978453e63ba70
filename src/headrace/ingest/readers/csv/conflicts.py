"""Columns that are text only because CSV files disagree on what they hold."""

from collections.abc import Callable, Sequence

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, subquery
from headrace.ingest.readers.csv.cells import FILE
from headrace.ingest.readers.csv.column_types import trimmed
from headrace.ingest.readers.csv.value_formats import READINGS, Reading
from headrace.model.schema import by_name

_TEXT = "text"
_KINDS = {"BOOLEAN": "booleans", "DATE": "dates", "TIMESTAMP": "dates", "TIME": "times"}


def check_conflicts(
    connection: Connection, texts: Sequence[Rows], names: list[str], notify: Callable[[str], None]
) -> None:
    """Numbers in one file and dates in another are an error. Text in one is only said.

    One file's codes may well be all digits.
    """
    kinds: dict[str, dict[str, str]] = {name: {} for name in names}
    for text in texts:
        own = [name for name in names if fold(name) in by_name(text.columns)]
        for name, file, kind in _kinds(connection, text, own) if own else ():
            kinds[name].setdefault(kind, file)
    for name, files in kinds.items():
        typed = [f"{kind} in {file}" for kind, file in files.items() if kind != _TEXT]
        if typed and _TEXT in files:
            notify(f'Column "{name}" stays text: it holds {typed[0]}, but not in {files[_TEXT]}.')
        elif typed[1:]:
            raise DataError(
                f'Column "{name}" holds {typed[0]}, but {typed[1]}. Correct one, or pass '
                f"--text {name} to keep both as text."
            )


def _kinds(connection: Connection, text: Rows, names: list[str]) -> list[tuple[str, str, str]]:
    """Each column's kind in each file that gives it a value. One value rules out most kinds."""
    source = f"FROM {subquery(text.sql)} GROUP BY {FILE} ORDER BY {FILE}"
    picks = ", ".join(f"any_value({trimmed(name)}) AS {quote(name)}" for name in names)
    values = f"UNPIVOT (SELECT {FILE}, {picks} {source}) ON * EXCLUDE ({FILE}) INTO NAME n VALUE v"
    fits = ", ".join(reading.holds("v") for reading in READINGS)
    picked = connection.execute(f"SELECT n, {FILE}, [{fits}] FROM ({values}) ORDER BY ALL")
    tried = sorted({(name, i) for name, _, fit in picked for i, holds in enumerate(fit) if holds})
    tests = (READINGS[i].always_holds(trimmed(name)) for name, i in tried)
    found: dict[tuple[str, str], str] = {}
    rows = connection.execute(f"SELECT {FILE}, {', '.join(tests)} {source}") if tried else []
    for file, *results in rows:
        for (name, i), holds in zip(tried, results, strict=True):
            if holds:
                found.setdefault((name, file), _kind(READINGS[i]))
    return [(name, file, found.get((name, file), _TEXT)) for name, file, _ in picked]


def _kind(reading: Reading) -> str:
    return _KINDS.get(reading.type.replace("_", " ").split()[0], "numbers")
