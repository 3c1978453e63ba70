"""How a loader's rows are written, as a source or the loader's decorator says."""

import re
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.pipeline.actions import Feed, Load, Strategy
from headrace.pipeline.schema import Contract
from headrace.project.declarations.csv_settings import read_csv_settings
from headrace.project.settings.variables import spelling
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Reader

_ONE_FILE = re.compile(r"https?://.*|[^*?\[]*\.[a-zA-Z]\w*")
_GLOB = re.compile(r"(s3://|(?!.*://)).*[*?\[]")


def read_load(options: Reader, table: TableName, contract: Contract | None) -> Load:
    strategy, cursor = options.take("write_strategy", Strategy), options.take("cursor_column", str)
    return Load(
        table,
        strategy,
        cursor,
        tuple(read_names(options, "unique_key")),
        contract,
        deleted_column=options.take("deleted_column", str),
        on_error=options.take("on_error", Literal["fail", "keep"]),
    )


def with_feed(options: Reader, load: Load) -> Load:
    """The load of a source with `from`. Files add up by default, and one table is replaced."""
    address = options.take("from", str, required=True) or ""
    sheet, csv = spelling(options.raw("sheet")), read_csv_settings(options.section("csv_settings"))
    feed = Feed(address, options.take("from_table", str), sheet, csv)
    is_one = _ONE_FILE.fullmatch(address) or (feed.table and not _GLOB.match(address))
    return replace(load, feed=feed, strategy=load.strategy or ("table" if is_one else "append"))


def combined(source: Load, loader: Load) -> Load:
    """Merge the options of a source and its loader. The source's win."""
    return Load(
        source.table,
        source.strategy or loader.strategy,
        source.cursor_column or loader.cursor_column,
        source.unique_key or loader.unique_key,
        source.contract or loader.contract,
        deleted_column=source.deleted_column or loader.deleted_column,
        on_error=source.on_error or loader.on_error,
    )


def check_load(load: Load) -> None:
    strategy = load.strategy or "table"
    is_by_value = strategy == "delete_insert" and load.unique_key == (load.cursor_column,)
    collects_rows = strategy == "append" and load.feed and load.feed.table
    if bool(load.unique_key) != (strategy == "merge") and not (is_by_value or collects_rows):
        raise ProjectError(
            'write_strategy merge needs "unique_key", and no other takes one, except that '
            "delete_insert may name its cursor_column there, and an append from a database its key."
        )
    if strategy == "delete_insert" and not load.cursor_column:
        raise ProjectError('write_strategy delete_insert needs "cursor_column".')
    if load.deleted_column and strategy != "merge":
        raise ProjectError('"deleted_column" needs write_strategy merge, and its "unique_key".')
    if strategy == "table" and load.cursor_column:
        raise ProjectError(
            'write_strategy table replaces every row, so it takes no "cursor_column". Choose '
            "append, delete_insert or merge."
        )
