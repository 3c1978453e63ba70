"""Parquet files as rows. What DuckDB's reader would change is kept exactly, or refused."""

import glob
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.engine.connection import Rows, selected
from headrace.engine.session import Session
from headrace.graph.csv import CsvOptions
from headrace.graph.errors import DataError
from headrace.graph.names import fold, literal, quote
from headrace.graph.schema import by_name
from headrace.tables.imports.finding import UserFile
from headrace.tables.imports.inference import typed

_MAX_DECIMAL_DIGITS = 38


def kind_of(file: UserFile) -> object:
    """Equal for files that can be read in one scan."""
    schema = _schema(file)
    physical = tuple(schema.column(index).physical_type for index in range(len(schema)))
    return schema.to_arrow_schema().remove_metadata(), physical, tuple(file.folders)


def read_parquet(session: Session, files: Sequence[UserFile], known: Mapping[str, str]) -> Rows:
    """Files of one kind, with the columns that only their folders' names hold."""
    schema = _schema(files[0])
    leaves = [schema.column(index) for index in range(len(schema))]
    if wide := next((leaf for leaf in leaves if leaf.precision > _MAX_DECIMAL_DIGITS), None):
        raise DataError(f'Column "{wide.path}" has {wide.precision} digits, and the lake keeps 38.')
    paths = ", ".join(literal(glob.escape(str(file.path.absolute()))) for file in files)

    def scan(hive: bool = False, int96: str = "timestamp") -> str:
        options = f"hive_partitioning = {hive}, hive_types_autocast = false, int96_as = '{int96}'"
        return f"FROM read_parquet([{paths}], {options})"

    rows = session.describe(scan())
    own = [column.name for column in rows.columns]
    legacy = [
        quote(leaf.path) for leaf in leaves if leaf.physical_type == "INT96" and leaf.path in own
    ]
    int96 = _int96_type(session, scan(int96="timestamp_ns"), legacy)
    extra = [name for name in files[0].folders if fold(name) not in by_name(rows.columns)]
    values = map(_value, own, schema.to_arrow_schema().types)
    rows = session.describe(
        selected(", ".join([*values, *map(quote, extra)]), scan(bool(extra), int96))
    )
    return (
        typed(session, rows, known, CsvOptions(text=tuple(own)), ",", lambda _: None)
        if extra
        else rows
    )


def _schema(file: UserFile) -> pq.ParquetSchema:
    try:
        return pq.read_metadata(file.path).schema
    except pa.ArrowException as error:
        raise DataError(f"{file.path}: It cannot be read as Parquet. {error}") from error


def _int96_type(session: Session, scan: str, columns: list[str]) -> str:
    """Spark's old timestamps have nanoseconds and any year. DuckDB has a type for either."""
    if not columns:
        return "timestamp"
    fine = " OR ".join(f"(isfinite({c}) AND epoch_ns({c}) % 1000 <> 0)" for c in columns)
    far = " OR ".join(f"isinf({c})" for c in columns)
    [(needs_nanoseconds, is_far)] = session.execute(
        f"SELECT bool_or({fine}), bool_or({far}) {scan}"
    )
    if needs_nanoseconds and is_far:
        raise DataError(
            "It has both nanoseconds and years beyond 1677 to 2262. No type keeps both."
        )
    return "timestamp_ns" if needs_nanoseconds else "timestamp"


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
