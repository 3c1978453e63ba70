"""The leaves of an expanded query: each use of a table or of files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from headrace.core.names import TableName, fold
from headrace.engine.rows import subquery
from headrace.pipeline.schema import Columns
from headrace.sql import aggregates, trees
from headrace.sql import volatility as functions
from headrace.sql.reasons import Site
from headrace.sql.trees import Tree

#: Readers give these columns only if they are named.
_VIRTUAL_COLUMNS = frozenset({"rowid", "filename", "file_index", "file_row_number"})


@dataclass(frozen=True)
class FileScan:
    """A call of one of DuckDB's file readers."""

    reader: str
    patterns: tuple[str, ...]
    #: Each named argument, with its value as SQL.
    options: tuple[tuple[str, str], ...]
    #: The `Query.folder` that the patterns count from.
    folder: str | None


@dataclass(frozen=True)
class SourceRead:
    """One use of a table or of files."""

    name: str
    source: TableName | FileScan
    #: The folded names in the SELECT that it stands in.
    mentioned: frozenset[str] = field(compare=False)
    #: Whether that SELECT sees columns without naming them, as with `*`.
    sees_all: bool = field(compare=False)
    site: Site | None = field(compare=False)

    @property
    def virtual_columns(self) -> frozenset[str]:
        return self.mentioned & _VIRTUAL_COLUMNS

    @property
    def changes(self) -> "SourceRead":
        """A second read of the same table, which is shown the rows that were added or removed."""
        return replace(self, name=f"{self.name}_changes")

    def is_in(self, tree: Any) -> bool:
        return any(node.get("table_name") == self.name for node in trees.walk(tree))


def showing(sql: str, rows: Mapping[SourceRead, str]) -> str:
    """SQL made from an expanded tree, with a SELECT for the rows of each read."""
    ctes = [f"{read.name} AS NOT MATERIALIZED {subquery(each)}" for read, each in rows.items()]
    return f"WITH {', '.join(ctes)} FROM {subquery(sql)}" if ctes else sql


def columns_used(select: Tree, alias: str) -> tuple[frozenset[str], bool]:
    """The `mentioned` and `sees_all` of a read that stands in a SELECT under an alias."""
    select = trees.without(select, "cte_map")
    around = list(trees.walk(trees.rewritten(select, _without_reader_options)))
    paths = [each["column_names"] for each in around if "column_names" in each]
    is_row = [fold(alias)] in ([*map(fold, path[-1:])] for path in paths)
    sees_all = is_row or any(map(_sees_unnamed_columns, around))
    mentioned = frozenset(fold(name) for each in around for name in _names(each))
    return mentioned, sees_all


def columns_needed(tree: Tree, read: SourceRead, columns: Columns) -> Columns:
    """Those of a read's columns that an expanded query may look at, and at least one."""
    mentioned, sees_all = read.mentioned, read.sees_all
    if sees_all:  # A source is often a `SELECT *`, of which its reader names a few columns.
        for select in trees.walk(trees.rewritten(tree, _without_bare_selects)):
            for source in _joined_tables(select.get("from_table") or {}):
                if source.get("table_name") == read.name:
                    mentioned, sees_all = columns_used(select, source["alias"])
    named = tuple(column for column in columns if sees_all or fold(column.name) in mentioned)
    return named or columns[:1]


def _without_bare_selects(node: Tree) -> Tree | None:
    """The read that a derived table only passes on, under the derived table's name."""
    inner = node
    while inner.get("type") == "SUBQUERY" and "class" not in inner and "alias" in node:
        if "column_name_alias" in inner or not trees.selects_all(trees.inner_query(inner)):
            return None
        inner = trees.inner_query(inner)["from_table"]
    is_read = inner is not node and inner["type"] == "BASE_TABLE"
    return inner | {"alias": node["alias"]} if is_read else None


def _joined_tables(source: Tree) -> list[Tree]:
    if source.get("type") != "JOIN":
        return [source]
    return [*_joined_tables(source["left"]), *_joined_tables(source["right"])]


def _without_reader_options(node: Tree) -> Tree | None:
    is_reader = aggregates.function_name(node) in functions.FILE_READERS
    return trees.without(node, "arguments") if is_reader else None


def _names(node: Tree) -> Iterable[str]:
    """All that could name a column: in `x.upper()`, it parses as the function's schema."""
    yield from node.get("column_names", ())
    yield from node.get("using_columns", ())
    if "function_name" in node:
        yield from node.get("qualified_name", {}).get("path", ())[:-1]


def _sees_unnamed_columns(node: Tree) -> bool:
    return (
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("ref_type") == "NATURAL"
        or node.get("type") == "PIVOT"
        or "column_name_alias" in node
    )
