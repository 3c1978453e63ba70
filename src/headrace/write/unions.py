"""Combining results whose columns or types differ."""

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.engine.conversion.widening import common
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.pipeline.schema import Column
from headrace.write.schemas import aligned, new_schema


def united(parts: Sequence[Rows]) -> Rows:
    """The parts one after another, with each column cast to a type that holds all its values."""
    if not parts[1:]:
        return parts[0]
    columns: dict[str, Column] = {}
    for column in (column for part in parts for column in part.columns):
        old = columns.get(fold(column.name), column)
        if not (kind := common(old.type, column.type)):
            raise DataError(
                f'Its values of "{old.name}" are of several types: {old.type} and {column.type}. '
                "Cast them to one."
            )
        columns[fold(column.name)] = replace(old, type=kind)
    schema = new_schema(tuple(columns.values()))
    return Rows(union_all([aligned(part, schema).sql for part in parts]), schema.columns)


def unite_files(session: Session, first: Path) -> None:
    """Merge a worker's Arrow files into the first. It starts a new one when its types change."""
    from headrace.engine.arrow import write_file

    later = (Path(f"{first}.{number}") for number in count(1))
    paths = [first, *takewhile(Path.exists, later)]
    if not paths[1:]:
        return
    scans = [session.scan_arrow(path) for path in paths]
    whole = session.scratch_path(".arrow")
    write_file(session, united(list(map(session.describe, scans))), whole)
    for scan, path in zip(scans, paths, strict=True):
        session.release_arrow(scan)
        path.unlink()
    whole.rename(first)


def union_all(selects: Sequence[str]) -> str:
    """UNION ALL as a balanced tree, since DuckDB limits how deeply a query may nest."""
    if not (half := len(selects) // 2):
        return selects[0]
    return f"{subquery(union_all(selects[:half]))} UNION ALL {subquery(union_all(selects[half:]))}"
