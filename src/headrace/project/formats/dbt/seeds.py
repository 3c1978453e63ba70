"""A seed's columns as dbt-duckdb types them, and the query that reads its rows."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.names import literal, quote
from headrace.project.formats.dbt.manifest import Resource

_CURRENCIES = "$€£¥¢₹₩"
_ISO_TIME = re.compile(r"\d{4}-?\d\d-?\d\dT\d\d(:?\d\d){0,2}([.,]\d+)?(Z|[-+]\d\d(:?\d\d)?)?")


def seed_columns(folder: Path, seed: Resource) -> dict[str, str]:
    """Each column's DuckDB type: that of `column_types`, or the first that fits all its values."""
    path, is_fast = seed.place.path, seed.config.get("fast", True)
    try:
        with open(folder / path, encoding="utf-8-sig", newline="") as file:
            csv.field_size_limit(2**31 - 1)
            rows = csv.reader(file, delimiter=seed.config["delimiter"])
            names = next(rows, [])
            values: list[set[str]] = [set() for _ in names]
            for row in rows:
                if len(row) > len(names) or (0 < len(row) < len(names) and is_fast):
                    message = f"This row has {len(row)} values, and the header has {len(names)}."
                    raise ProjectError(message, place=Place(path, rows.line_num))
                for seen, value in zip(values, row, strict=False):
                    seen.add(value.strip())
    except (OSError, UnicodeDecodeError, csv.Error, TypeError) as error:
        raise ProjectError(f"Cannot read this seed: {error}.", place=seed.place) from None
    if not all(names) or not names or len(set(names)) < len(names):
        raise ProjectError("The first line must give each column its own name.", place=seed.place)
    declared = seed.config["column_types"]
    return {
        name: declared.get(name) or _inferred({v for v in seen if v.lower() not in ("", "null")})
        for name, seen in zip(names, values, strict=True)
    }


def seed_query(folder: Path, seed: Resource, flags: Mapping[str, Any]) -> str:
    """With a path from the project's folder. A value that misfits its type fails, as in dbt."""
    types = seed_columns(folder, seed)
    if flags.get("duckdb_float_as_double"):
        types |= {name: "DOUBLE" for name, kind in types.items() if kind.strip().lower() == "float"}
    if not seed.config.get("fast", True):
        return _converting_query(seed, types)
    if seed.config["quote_columns"] is False:
        types = {name.strip(): kind for name, kind in types.items()}
    columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items())
    return (
        f"select * from read_csv({literal(seed.place.path)}, header = true, "
        f"delim = {literal(seed.config['delimiter'])}, nullstr = ['', 'null', 'NULL', 'Null'], "
        f"columns = {{{columns}}})"
    )


def _converting_query(seed: Resource, types: dict[str, str]) -> str:
    """With `fast: false` dbt inserts the values that agate read: `$1,200` is 1200."""
    values = []
    for number, (name, kind) in enumerate(types.items()):
        value = f"if(lower(trim(c{number})) in ('', 'null'), null, c{number})"
        if name not in seed.config["column_types"] and kind != "VARCHAR":
            is_number = kind in ("INTEGER", "DOUBLE")
            value = f"translate({value}, '%,{_CURRENCIES}', '')" if is_number else value
            value = f"trim({value})"
        alias = name.strip() if seed.config["quote_columns"] is False else name
        values.append(f"cast({value} as {kind}) as {quote(alias)}")
    columns = ", ".join(f"c{number}: 'VARCHAR'" for number in range(len(types)))
    return (
        f"select {', '.join(values)} from read_csv({literal(seed.place.path)}, header = true, "
        f"delim = {literal(seed.config['delimiter'])}, columns = {{{columns}}}, "
        "auto_detect = false, quote = '\"', escape = '\"', null_padding = true, parallel = false)"
    )


def seed_warnings(folder: Path, seed: Resource) -> Iterator[Problem]:
    """dbt reads a file with another delimiter as one column, and says nothing."""
    with open(folder / seed.place.path, encoding="utf-8-sig", errors="replace") as file:
        header = file.readline()
    others = [mark for mark in ";\t|," if mark in header]
    if others and seed.config["delimiter"] not in header:
        message = (
            f"This seed is read as one column. If {others[0]!r} separates its values, "
            "set that as its delimiter."
        )
        yield Problem(message, seed.place, "warning")


def _inferred(values: set[str]) -> str:
    if all(_number(value) is not None for value in values):
        numbers = filter(None, map(_number, values))
        return (
            "DOUBLE" if any(n.is_finite() and n != n.to_integral() for n in numbers) else "INTEGER"
        )
    tests: list[tuple[str, Callable[[str], object]]] = [
        ("DATE", lambda value: _has_format(value, "%Y-%m-%d")),
        ("TIMESTAMP", lambda value: _has_format(value, "%Y-%m-%d %H:%M:%S")),
        ("TIMESTAMP", _ISO_TIME.fullmatch),
        ("BOOLEAN", lambda value: value.lower() in ("true", "false")),
    ]
    return next((kind for kind, fits in tests if all(map(fits, values))), "VARCHAR")


def _number(value: str) -> Decimal | None:
    """agate reads past signs of currency, percent signs and thousands separators."""
    try:
        return Decimal(value.strip("%").removeprefix("-").strip(_CURRENCIES).replace(",", ""))
    except InvalidOperation:
        return None


def _has_format(value: str, pattern: str) -> bool:
    try:
        datetime.strptime(value, pattern)
    except ValueError:
        return False
    return True
