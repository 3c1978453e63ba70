"""Why a query must run whole."""

from enum import StrEnum

from msgspec import Struct

from headrace.core.names import TableName


class Reason(StrEnum):
    # What the query is.
    VOLATILE = "volatile"
    ROW_ORDER = "row_order"
    SAMPLE = "sample"
    COLLATION = "collation"
    FUNCTION = "function"
    RECURSION = "recursion"
    PIVOT = "pivot"
    LIMIT = "limit"
    ORDER_BY = "order_by"
    AGGREGATE = "aggregate"
    WINDOW = "window"
    DISTINCT = "distinct"
    JOIN = "join"
    SUBQUERY = "subquery"
    UNNEST = "unnest"
    NO_KEY = "no_key"
    TOO_COMPLEX = "too_complex"
    UNSUPPORTED = "unsupported"
    # What happened to its inputs.
    COLUMNS_CHANGED = "columns_changed"
    OLD_ROWS_GONE = "old_rows_gone"
    FILES_READ_DIFFERENTLY = "files_read_differently"
    # What it would cost.
    SMALL = "small"
    LARGE_CHANGE = "large_change"
    # What came of trying.
    ROWS_NOT_FOUND = "rows_not_found"
    FAILED = "failed"


class Site(Struct, frozen=True):
    """An offset in the SQL of the query itself, or of the view or source that is named."""

    offset: int
    within: TableName | None = None


class RunWhole(Exception):
    """Nothing short of running the whole query is known to give its rows, or to be quicker."""

    def __init__(self, reason: Reason, site: Site | None = None) -> None:
        super().__init__(reason, site)
        self.reason, self.site = reason, site
