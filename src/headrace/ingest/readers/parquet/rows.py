"""Parquet files as rows. What DuckDB's reader would change is kept exactly, or refused."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.reader import FileRows, TypeMismatch
from headrace.ingest.readers.csv.column_types import typed
from headrace.ingest.readers.parquet.transcoding import has_split_bytes, transcoded
from headrace.ingest.scans import folder_columns, scan_of
from headrace.pipeline.csv_options import CsvOptions

_MAX_DECIMAL_DIGITS = 38


def by_schema(files: Sequence[UserFile]) -> list[list[UserFile]]:
    """The files in groups that one scan can read."""
    groups: dict[object, list[UserFile]] = {}
    for file in files:
        schema = _metadata(file).schema
        physical = tuple(schema.column(index).physical_type for index in range(len(schema)))
        fields = tuple((field.name, str(field.type)) for field in schema.to_arrow_schema())
        # A column of that name hides DuckDB's own, which tells the files of a scan apart.
        hides_index = any(fold(name) == "file_index" for name, _ in fields)
        folders = tuple(file.folders.items() if hides_index else file.folders)
        groups.setdefault((fields, physical, folders), []).append(file)
    return list(groups.values())


def read_parquet(session: Session, files: Sequence[UserFile], known: Mapping[str, str]) -> FileRows:
    """The rows of files with one schema, and the columns that only their folders' names hold."""
    is_split = any(has_split_bytes(_metadata(file)) for file in files)
    try:
        if not is_split:
            with suppress(QueryError):
                return FileRows(_rows(session, files, known), files)
        return FileRows(_rows(session, [transcoded(session, file) for file in files], known), files)
    except TypeMismatch as mismatch:
        mismatch.file = named(files)
        raise
    except (DataError, QueryError) as error:
        raise DataError(f"{named(files)}: {error}") from error


def _rows(session: Session, files: Sequence[UserFile], known: Mapping[str, str]) -> Rows:
    schema = _metadata(files[0]).schema
    leaves = [schema.column(index) for index in range(len(schema))]
    if wide := next((leaf for leaf in leaves if leaf.precision > _MAX_DECIMAL_DIGITS), None):
        raise DataError(f'Column "{wide.path}" has {wide.precision} digits, and the lake keeps 38.')

    names = Counter(map(fold, schema.to_arrow_schema().names))
    if twice := next((name for name, times in names.items() if times > 1), None):
        raise DataError(f'It names the column "{twice}" twice, in any case. Rename one of them.')

    def scan(int96: str = "timestamp") -> str:
        return "FROM " + scan_of("parquet", (file.path for file in files), f"int96_as = '{int96}'")

    own = [column.name for column in session.describe(scan()).columns]
    has_int96 = any(leaf.physical_type == "INT96" for leaf in leaves)
    int96 = _int96_type(session, scan) if has_int96 else "timestamp"
    extra = folder_columns(files, own)
    values = map(_value, own, schema.to_arrow_schema().types)
    rows = session.describe(f"SELECT {', '.join([*values, *extra.values()])} {scan(int96)}")
    if not extra:
        return rows
    return typed(session, rows, known, CsvOptions(text=tuple(own)), ",", lambda _: None)


def _metadata(file: UserFile) -> pq.FileMetaData:
    try:
        return pq.read_metadata(file.path)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name}: It cannot be read as Parquet. {error}") from error


def _int96_type(session: Session, scan: Callable[[str], str]) -> str:
    """Spark's old timestamps have nanoseconds and any year. DuckDB has a type for either."""
    coarse, fine = (session.describe(scan(unit)).columns for unit in ("timestamp", "timestamp_ns"))

    def anywhere(test: str) -> str:
        found = (
            each
            for a, b in zip(coarse, fine, strict=True)
            for each in _int96_tests(quote(a.name), types.parse(a.type), types.parse(b.type), test)
        )
        return f"bool_or({' OR '.join(found) or 'false'})"

    has_fraction = anywhere("(isfinite({0}) AND epoch_ns({0}) % 1000 <> 0)")
    [(needs_nanoseconds, is_far)] = session.execute(
        f"SELECT {has_fraction}, {anywhere('isinf({0})')} {scan('timestamp_ns')}"
    )
    if is_far:  # Raises now for the times that DuckDB cannot read at all.
        session.execute(f"SELECT {anywhere('isinf({0})')} {scan('timestamp')}")
    if needs_nanoseconds and is_far:
        raise DataError(
            "It has both nanoseconds and years beyond 1677 to 2262. No type keeps both."
        )
    return "timestamp_ns" if needs_nanoseconds else "timestamp"


def _int96_tests(value: str, coarse: types.Type, fine: types.Type, test: str) -> Iterator[str]:
    """The test, applied to each INT96 nested in a value: each part where the two types differ."""
    if coarse.sql == fine.sql:
        return
    if not coarse.children:
        yield test.format(value)
    for index, ((name, a), (_, b)) in enumerate(zip(coarse.children, fine.children, strict=True)):
        if coarse.kind == "STRUCT":
            yield from _int96_tests(f"({value}).{quote(name)}", a, b, test)
            continue
        items = f"map_{('keys', 'values')[index]}({value})" if coarse.kind == "MAP" else value
        for each in _int96_tests("item", a, b, test):
            yield f"list_bool_or(list_transform({items}, lambda item: {each}))"


def _value(name: str, arrow_type: pa.DataType) -> str:
    """Only Arrow's metadata tells a duration from a number."""
    value = quote(name)
    if not pa.types.is_duration(arrow_type):
        return value
    too_fine = literal(f'Column "{name}" has nanoseconds, and an interval keeps microseconds.')
    microseconds = {
        "s": f"{value} * 1000000",
        "ms": f"{value} * 1000",
        "us": value,
        "ns": f"if({value} % 1000 <> 0, error({too_fine}), {value} // 1000)",
    }[arrow_type.unit]
    return f"to_microseconds({microseconds}) AS {value}"
