"""Results and problems as text."""

import re
from collections.abc import Iterable, Sequence

import click
import msgspec

from headrace.core.errors import Problem
from headrace.core.results import Preview
from headrace.core.visible import visible

_MAX_CELL = 60
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2))


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        prefix = (
            "warning: " if problem.severity == "warning" else "" if problem.place else "error: "
        )
        click.echo(f"{prefix}{problem}", err=True)


def printable(text: str) -> str:
    """Escape control characters, so that a text stays on one line and is safe to print."""
    return text if text.isprintable() else _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def moment(time: str) -> str:
    """An ISO 8601 time, to the second."""
    return time[:19].replace("T", " ")


def short_name(key: str) -> str:
    """A node's or a check's id, as a person would say it."""
    kind, _, name = key.partition(":")
    if kind != "audit":
        return name
    audit, _, attached = name.partition(":")
    subject = ".".join(attached.split(":", 2)[1:])
    return f"{audit}({subject})" if subject else audit


def grid(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> str:
    """Aligned columns under a ruled header. `right` are the indexes of those that hold numbers."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - _width(cell))
        return gap + cell if index in right else cell + gap

    return "\n".join("  ".join(padded(i, c) for i, c in enumerate(line)).rstrip() for line in lines)


def _width(text: str) -> int:
    """How many places a printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def rows_grid(preview: Preview, whole_cells: bool = False) -> str:
    def cell(value: str | None) -> str:
        text = visible(value)
        return text if whole_cells or len(text) <= _MAX_CELL else f"{text[: _MAX_CELL - 1]}…"

    numbers = [index for index, kind in enumerate(preview.types) if _NUMERIC.fullmatch(kind)]
    return grid(preview.columns, ([cell(value) for value in row] for row in preview.rows), numbers)
