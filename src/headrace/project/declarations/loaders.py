"""How a loader's rows are written, as a source or the loader's decorator says."""

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.pipeline.actions import Load, Strategy
from headrace.pipeline.schema import Contract
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Reader


def read_load(options: Reader, table: TableName, contract: Contract | None) -> Load:
    strategy, cursor = options.take("write_strategy", Strategy), options.take("cursor_column", str)
    return Load(table, strategy, cursor, tuple(read_names(options, "unique_key")), contract)


def combined(source: Load, loader: Load) -> Load:
    """Merge the options of a source and its loader. The source's win."""
    return Load(
        source.table,
        source.strategy or loader.strategy,
        source.cursor_column or loader.cursor_column,
        source.unique_key or loader.unique_key,
        source.contract or loader.contract,
    )


def check_load(load: Load) -> None:
    strategy = load.strategy or "table"
    is_by_value = strategy == "delete_insert" and load.unique_key == (load.cursor_column,)
    if bool(load.unique_key) != (strategy == "merge") and not is_by_value:
        raise ProjectError(
            'write_strategy merge needs "unique_key", and no other takes one, except that '
            "delete_insert may name its cursor_column there."
        )
    if strategy == "delete_insert" and not load.cursor_column:
        raise ProjectError('write_strategy delete_insert needs "cursor_column".')
    if strategy == "table" and load.cursor_column:
        raise ProjectError(
            'write_strategy table replaces every row, so it takes no "cursor_column". Choose '
            "append, delete_insert or merge."
        )
