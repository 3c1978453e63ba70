"""Where a CSV column gets its type.

A column is read in the first of `value_formats.FORMATS` that every one of its values fits without
being changed. If none fits, it stays text. So 42 is a BIGINT, but one 0042 keeps its column text.

- A column that the table already has is tried only in the formats of its type, and a value that
  fits none is an error.
- Two formats are rivals if both can fit one value and differ on its meaning, as day-first and
  month-first do on 01/02/2026. An option or the file's other columns decide. If neither does, the
  import stops and names the option.

Folder names, and JSON text that goes into a column of dates, are typed here too.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, selected, subquery
from headrace.ingest.reader import TypeMismatch, WrongGuess
from headrace.ingest.readers.csv.converting import converted, tested, trimmed
from headrace.ingest.readers.csv.value_formats import FORMATS, LOOKS_TYPED, ValueFormat, formats_for
from headrace.pipeline.csv_options import CsvOptions

_SAMPLE_ROWS = 2048
#: Values this long are matched only by DuckDB, as Python's patterns could take very long on them.
_LONG = 100
_SETTLED_BY = {
    "decimal": "has a decimal point or a decimal comma. Pass --decimal . or --decimal ,",
    "date_order": "has the day or the month first. Pass --date-order dmy or --date-order mdy",
}

#: By column name, the formats that it may have, best first.
Candidates = dict[str, list[ValueFormat]]


def typed(
    connection: Connection,
    text: Rows,
    known: Mapping[str, str],
    options: CsvOptions,
    delimiter: str,
    notify: Callable[[str], None],
    with_point: Collection[str] = (),
    guesses: bool = False,
) -> Rows:
    """Rows of text as typed rows. `known` has the table's existing types, by folded name.

    The columns in `with_point` are known to have a decimal point, which says nothing of the others.
    With `guesses`, only a sample is tested, and the rows fail at a value that does not fit.
    """
    pointed = replace(options, decimal=".")
    as_text = set(map(fold, options.text))
    candidates = {
        column.name: _allowed(
            known.get(fold(column.name)), pointed if fold(column.name) in with_point else options
        )
        for column in text.columns
        if fold(column.name) not in as_text
    }
    candidates, filled, is_proved = _fitting_formats(connection, text.sql, candidates, guesses)
    if not is_proved and any(formats[1:] for formats in candidates.values()):
        raise WrongGuess
    telling = {name for name in filled if fold(name) not in with_point}
    chosen: dict[str, ValueFormat] = {}
    for name, formats in candidates.items():
        wanted = known.get(fold(name), "VARCHAR")
        if name not in filled:
            chosen[name] = ValueFormat(wanted, "")
        elif formats:
            form = _choose(connection, text.sql, name, candidates, telling, delimiter)
            if form.convention == ("decimal", ",") and delimiter == "," and not options.decimal:
                # In such a file, 1,5 is as likely a list of two numbers.
                if wanted != "VARCHAR":
                    raise DataError(
                        f'Column "{name}" is {wanted}, which its values are if the comma is their '
                        "decimal mark. If it is, pass --decimal ,"
                    )
                if not is_proved:
                    raise WrongGuess
                notify(f'Column "{name}" stays text. To read it as numbers, pass --decimal ,')
            else:
                chosen[name] = form
        elif wanted != "VARCHAR":
            raise _mismatch(connection, text.sql, name, wanted)
    untyped = [n for n in candidates if not candidates[n] and fold(n) not in known]
    for remark in _why_text(connection, text.sql, untyped):
        notify(remark)
    return converted(text, chosen) if is_proved else tested(text, chosen)


def _why_text(connection: Connection, sql: str, names: list[str]) -> Iterator[str]:
    """For each of these columns that mostly holds numbers or dates, why it stays text."""
    if not names:
        return
    looks = {name: f"regexp_full_match({trimmed(name)}, {literal(LOOKS_TYPED)})" for name in names}
    shares = ", ".join(["count(*)", *(f"avg({test}::INT)" for test in looks.values())])
    sample = f"FROM {subquery(sql)} LIMIT {_SAMPLE_ROWS}"
    [(_, *found)] = connection.execute(f"SELECT {shares} FROM ({sample})")
    for name, share in zip(names, found, strict=True):
        if (share or 0) > 0.5:
            odd = f"SELECT {quote(name)} FROM {subquery(sql)} WHERE NOT {looks[name]} LIMIT 1"
            value = next((value for (value,) in connection.execute(odd)), "")
            cause = (
                f'it holds "{value[:40]}". See --null and --skip'
                if value
                else "no one type keeps all of its values as they are written"
            )
            yield f'Column "{name}" stays text, as {cause}.'


def _allowed(known: str | None, options: CsvOptions) -> list[ValueFormat]:
    """The formats that suit the column's type in the table, and that no option rules out."""
    formats = FORMATS if known is None else [] if known == "VARCHAR" else formats_for(known)
    return [
        form
        for form in formats
        if not form.convention or getattr(options, form.convention[0]) in (None, form.convention[1])
    ]


def _fitting_formats(
    connection: Connection, sql: str, candidates: Candidates, guesses: bool
) -> tuple[Candidates, set[str], bool]:
    """For each column, the first format that fits and any rival that does; the non-empty columns;
    and whether all rows were tested.

    A sample rules most formats out, so one pass over the whole file is usually enough.
    """
    sample = f"FROM {subquery(sql)} LIMIT {_SAMPLE_ROWS}"
    remaining, rows = _plausible(connection, sample, candidates)
    tested_rows = sample if guesses else sql
    if rows == _SAMPLE_ROWS and not guesses:
        remaining, _ = _test_formats(connection, sample, remaining)
    filled = {name for name, formats in remaining.items() if not formats}
    settled: Candidates = {name: [] for name in filled}
    while open_ := {n: _first_and_rival(r) for n, r in remaining.items() if n not in settled}:
        holding, with_values = _test_formats(connection, tested_rows, open_)
        filled |= with_values
        for name, tried in open_.items():
            remaining[name] = [r for r in remaining[name] if r not in tried or r in holding[name]]
            if not remaining[name] or set(_first_and_rival(remaining[name])) <= set(holding[name]):
                settled[name] = _first_and_rival(remaining[name])
    return {name: settled[name] for name in candidates}, filled, not guesses or rows < _SAMPLE_ROWS


def _plausible(connection: Connection, sql: str, candidates: Candidates) -> tuple[Candidates, int]:
    """The formats that three values of each column match, and the number of rows.

    This is done in Python because DuckDB is slow to plan a test of every format.
    """
    picks = (f"[min({v}), max({v}), arg_max({v}, strlen({v}))]" for v in map(trimmed, candidates))
    select = ", ".join(["count(*)", *picks])
    [(rows, *picked)] = connection.execute(f"SELECT {select} FROM {subquery(sql)}")
    found = {}
    for (name, formats), values in zip(candidates.items(), picked, strict=True):
        short = [value for value in values if value and len(value) < _LONG]
        found[name] = [r for r in formats if all(re.fullmatch(r.pattern, v) for v in short)]
    return found, rows


def _first_and_rival(formats: list[ValueFormat]) -> list[ValueFormat]:
    if not formats or not (own := formats[0].convention):
        return formats[:1]
    rivals = (
        r for r in formats if r.convention and r.convention[0] == own[0] and r.convention != own
    )
    return [formats[0], *list(rivals)[:1]]


def _test_formats(
    connection: Connection, sql: str, candidates: Candidates
) -> tuple[Candidates, set[str]]:
    """The formats that hold for every value, and the columns that have any value."""
    tests = ["count(*)"]
    for name, formats in candidates.items():
        tests += [f"count({quote(name)})", *(form.always_holds(quote(name)) for form in formats)]
    # DuckDB would trim a value anew in each test.
    values = ", ".join(f"{trimmed(name)} AS {quote(name)}" for name in candidates)
    query = selected(", ".join(tests), selected(values or None, sql))
    results = iter(connection.execute(query)[0][1:])
    holding, filled = {}, set()
    for name, formats in candidates.items():
        if next(results):
            filled.add(name)
        holding[name] = [form for form in formats if next(results) is not False]
    return holding, filled


def _choose(
    connection: Connection,
    sql: str,
    name: str,
    candidates: Candidates,
    filled: set[str],
    delimiter: str,
) -> ValueFormat:
    """Of rival formats, the one whose convention the file's other columns follow."""
    first, *rivals = candidates[name]
    if not rivals:
        return first
    evidence = {r[0].convention for n, r in candidates.items() if n in filled and len(r) == 1}
    if len(backed := [r for r in candidates[name] if r.convention in evidence]) == 1:
        return backed[0]
    if first.convention == ("decimal", ".") and first.type != "BIGINT" and delimiter != ";":
        return first
    value = trimmed(name)
    differing = connection.execute(
        f"SELECT {value} FROM {subquery(sql)} "
        f"WHERE {first.value(value)} IS DISTINCT FROM {rivals[0].value(value)} LIMIT 1"
    )
    if not differing:
        return first
    assert first.convention
    raise DataError(
        f'Nothing tells whether "{differing[0][0]}" in column "{name}" '
        f"{_SETTLED_BY[first.convention[0]]} (or --text {name} to keep it as it is)."
    )


def _mismatch(connection: Connection, sql: str, name: str, wanted: str) -> TypeMismatch:
    value = trimmed(name)
    fits = " OR ".join(form.holds(value) for form in formats_for(wanted))
    where = f"{value} IS NOT NULL AND NOT ({fits})"
    found = connection.execute(f"SELECT {value} FROM {subquery(sql)} WHERE {where} LIMIT 1")
    return TypeMismatch(name, wanted, f'"{found[0][0]}"' if found else "other values", where)
