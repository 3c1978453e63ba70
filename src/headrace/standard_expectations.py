"""Ready-made tests of a column, for use in an `@expectation`. Each returns a plain bool."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc


def expect_column_no_nulls(table: pa.Table, column_name: str) -> bool:
    return not expect_column_some_null(table, column_name)


def expect_column_some_null(table: pa.Table, column_name: str) -> bool:
    return bool(table[column_name].null_count)


def expect_column_all_null(table: pa.Table, column_name: str) -> bool:
    return bool(table[column_name].null_count == table.num_rows)


def expect_column_all_unique(table: pa.Table, column_name: str) -> bool:
    """No value occurs twice. NULL counts as a value."""
    return not expect_column_not_unique(table, column_name)


def expect_column_not_unique(table: pa.Table, column_name: str) -> bool:
    return bool(len(table[column_name].unique()) < table.num_rows)


def expect_column_accepted_values(
    table: pa.Table, column_name: str, accepted_values: Sequence[object]
) -> bool:
    """Every value is listed. NULL passes only if None is."""
    return set(table[column_name].unique().to_pylist()) <= set(accepted_values)


def expect_column_equal_concatenation(
    table: pa.Table, target_column: str, columns: Sequence[str], separator: str = ""
) -> bool:
    """In every row, the target is the other columns' text joined. Rows with a NULL are left out."""
    if not columns:
        raise ValueError("`columns` is empty: name the columns to join")
    target, *parts = (table[name].cast(pa.string()) for name in (target_column, *columns))
    differing = pc.not_equal(target, pc.binary_join_element_wise(*parts, separator))
    return not pc.any(differing).as_py()


def expect_column_mean_greater_than(table: pa.Table, column_name: str, value: float) -> bool:
    return _mean(table, column_name) > value


def expect_column_mean_greater_or_equal_than(
    table: pa.Table, column_name: str, value: float
) -> bool:
    return _mean(table, column_name) >= value


def expect_column_mean_smaller_than(table: pa.Table, column_name: str, value: float) -> bool:
    return _mean(table, column_name) < value


def expect_column_mean_smaller_or_equal_than(
    table: pa.Table, column_name: str, value: float
) -> bool:
    return _mean(table, column_name) <= value


def _mean(table: pa.Table, column_name: str) -> float:
    """NaN for a column with no values, which fails every comparison."""
    column = table[column_name]
    if pa.types.is_decimal(column.type):  # Arrow rounds a decimal's mean to the column's scale.
        column = column.cast(pa.float64())
    mean = pc.mean(column).as_py()
    return float("nan" if mean is None else mean)
