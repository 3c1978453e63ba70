"""Other libraries' tables, where their own way to Arrow would drop or change values."""

import re
from typing import Any

import pyarrow as pa

from headrace.workers.child.arrow.rows import column_of

#: DuckDB exports other values for these types.
_MISEXPORTED = re.compile(r"\b(UHUGEINT|BIGNUM|BIT|TIME WITH TIME ZONE)(?=[,)\[]|$)")
#: From 2,500,000 hours on, near which DuckDB's export of an interval wraps around.
_CENTURIES = r"(\d{8}|[3-9]\d{6}|2[5-9]\d{5}):\d\d:\d\d"


def from_pandas(frame: Any) -> pa.Table:
    """Raises ValueError for a frame that cannot be kept exactly."""
    frame = _with_index(frame)
    names, arrays = [], []
    for label, series in frame.items():
        name = str(tuple(map(str, label)) if isinstance(label, tuple) else label)
        names.append(name)
        arrays.append(column_of(name, series))
    return pa.Table.from_arrays(arrays, names)


def _with_index(frame: Any) -> Any:
    """An index holds data, as after groupby, unless it numbers the rows or repeats a column."""
    index = frame.index
    if index.names == [None] and (index.dtype.kind in "iu" or index.empty):
        return frame
    levels = []
    for level, name in enumerate(index.names):
        if name is None or name not in list(frame.columns):
            levels.append(level)
        elif not frame[name].equals(index.get_level_values(level).to_series(index=index)):
            raise ValueError(
                f'Its index and a column are both named "{name}", and differ. Rename one of them, '
                "or drop the index."
            )
    return frame.reset_index(levels, allow_duplicates=True) if levels else frame


def from_polars(frame: Any) -> Any:
    for name, kind in getattr(frame, "schema", {}).items():
        if str(kind) == "Object":  # It would export their addresses.
            raise ValueError(f'Column "{name}" holds Python objects. Convert it to a plain type.')
    return frame


def from_duckdb(relation: Any) -> Any:
    values, is_changed = [], False
    for number, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1):
        value = plain = f"#{number}"
        if (exported := _MISEXPORTED.sub("VARCHAR", str(kind))) != str(kind):
            value = f"CAST({plain} AS {exported})"
        if "INTERVAL" in exported:
            message = f'Column "{name}" holds an interval of centuries in hours. Give it in days.'
            failure = "error('{}')".format(message.replace("'", "''"))
            value = f"if(regexp_matches({plain}::VARCHAR, '{_CENTURIES}'), {failure}, {value})"
        is_changed |= value != plain
        values.append('{} AS "{}"'.format(value, name.replace('"', '""')))
    return relation.project(", ".join(values)) if is_changed else relation
