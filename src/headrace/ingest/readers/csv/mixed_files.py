"""One type for a column of several CSV files that differ in their locale or in what they hold."""

from collections.abc import Callable, Mapping, Sequence

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, subquery
from headrace.ingest.readers.csv.cells import FILE
from headrace.ingest.readers.csv.converting import trimmed
from headrace.ingest.readers.csv.value_formats import FORMATS, ValueFormat
from headrace.pipeline.schema import by_name

#: Pairs of types of which the second also holds the values of the first.
_WIDER = {("BIGINT", "DOUBLE"), ("BIGINT", "DECIMAL(38,18)"), ("DATE", "TIMESTAMP")}
_TEXT = "text"
_KINDS = {"BOOLEAN": "booleans", "DATE": "dates", "TIMESTAMP": "dates", "TIME": "times"}


def agreed_types(
    connection: Connection,
    groups: list[Rows],
    known: Mapping[str, str],
    notify: Callable[[str], None],
) -> dict[str, str]:
    """`known`, and a common type for each other column of groups that were typed separately."""
    found: dict[str, set[str]] = {}
    names, too_long = {}, set()
    for rows in groups:
        tests = (
            f"count({quote(c.name)}), "
            + (f"max(abs({quote(c.name)}::HUGEINT)) > {2**53}" if c.type == "BIGINT" else "false")
            for c in rows.columns
        )
        [facts] = connection.execute(f"SELECT {', '.join(tests)} FROM {subquery(rows.sql)}")
        for column, count, is_long in zip(rows.columns, facts[::2], facts[1::2], strict=True):
            if count and (key := fold(column.name)) not in known:
                found.setdefault(key, set()).add(column.type)
                names[key] = column.name
                too_long |= {key} if is_long else set()
    agreed = dict(known)
    for key, kinds in found.items():
        ordered = tuple(sorted(kinds))
        if len(kinds) == 1 or (ordered in _WIDER and key not in too_long):
            agreed[key] = ordered[-1]
        else:
            agreed[key] = "VARCHAR"
            notify(f'Column "{names[key]}" stays text, as the files have {" and ".join(ordered)}.')
    return agreed


def check_conflicts(
    connection: Connection, texts: Sequence[Rows], names: list[str], notify: Callable[[str], None]
) -> None:
    """Raise if a column that stayed text holds numbers in one file and, say, dates in another.

    Numbers in one and text in another only get a notice, as one file's codes may be all digits.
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
    """The column, file and kind of value, for each file. One value first rules out most kinds."""
    source = f"FROM {subquery(text.sql)} GROUP BY {FILE} ORDER BY {FILE}"
    picks = ", ".join(f"any_value({trimmed(name)}) AS {quote(name)}" for name in names)
    values = f"UNPIVOT (SELECT {FILE}, {picks} {source}) ON * EXCLUDE ({FILE}) INTO NAME n VALUE v"
    fits = ", ".join(form.holds("v") for form in FORMATS)
    picked = connection.execute(f"SELECT n, {FILE}, [{fits}] FROM ({values}) ORDER BY ALL")
    tried = sorted({(name, i) for name, _, fit in picked for i, holds in enumerate(fit) if holds})
    tests = (FORMATS[i].always_holds(trimmed(name)) for name, i in tried)
    found: dict[tuple[str, str], str] = {}
    rows = connection.execute(f"SELECT {FILE}, {', '.join(tests)} {source}") if tried else []
    for file, *results in rows:
        for (name, i), holds in zip(tried, results, strict=True):
            if holds:
                found.setdefault((name, file), _kind(FORMATS[i]))
    return [(name, file, found.get((name, file), _TEXT)) for name, file, _ in picked]


def _kind(form: ValueFormat) -> str:
    return _KINDS.get(form.type.replace("_", " ").split()[0], "numbers")
