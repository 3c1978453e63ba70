"""Why a query must run whole."""

from enum import StrEnum

from msgspec import Struct

from headrace.core.names import TableName


class WholeReason(StrEnum):
    # What is known without reading the query.
    NEW = "new"
    ASKED = "asked"
    NO_BASIS = "no_basis"
    CODE_CHANGED = "code_changed"
    CALLS_OUTDATED = "calls_outdated"
    PYTHON = "python"
    PYTHON_INPUT = "python_input"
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
    UNSTORABLE = "unstorable"
    # What happened to its inputs.
    COLUMNS_CHANGED = "columns_changed"
    OLD_ROWS_GONE = "old_rows_gone"
    FILE_REPLACED = "file_replaced"
    FILES_READ_DIFFERENTLY = "files_read_differently"
    # What it would cost.
    SMALL = "small"
    LARGE_CHANGE = "large_change"
    SMALL_INPUTS = "small_inputs"
    ONE_FILE = "one_file"
    ONE_WORKER = "one_worker"
    COSTLY_EXCHANGE = "costly_exchange"
    HISTORY = "history"
    EARLIER_CALLS = "earlier_calls"
    # What came of trying.
    ROWS_NOT_FOUND = "rows_not_found"
    FAILED = "failed"

    @property
    def words(self) -> str:
        return _WORDS[self]

    @property
    def words_for_a_split(self) -> str:
        """Why a model runs on one node of a cluster."""
        return _SPLIT_WORDS.get(self) or _WORDS[self]


_WORDS = {
    WholeReason.NEW: "there is no table yet",
    WholeReason.ASKED: "the command asks for it",
    WholeReason.NO_BASIS: "its table does not record what it was built from",
    WholeReason.CODE_CHANGED: "its code or settings changed, or those of a view or source under it",
    WholeReason.CALLS_OUTDATED: (
        "its code, a parameter, another input or something that it read changed"
    ),
    WholeReason.PYTHON: "it is Python without row_wise=True",
    WholeReason.PYTHON_INPUT: "an ephemeral model under it runs Python, and has changed",
    WholeReason.VOLATILE: "it can give other rows for the same inputs",
    WholeReason.ROW_ORDER: "it depends on the order of its input rows",
    WholeReason.SAMPLE: "it takes a sample",
    WholeReason.COLLATION: "it uses a collation",
    WholeReason.FUNCTION: "a function sees more than one row",
    WholeReason.RECURSION: "a recursive query reads the changed rows",
    WholeReason.PIVOT: "a PIVOT reads the changed rows",
    WholeReason.LIMIT: "any row may move into its LIMIT",
    WholeReason.ORDER_BY: "its ORDER BY sorts the whole table",
    WholeReason.AGGREGATE: "an aggregate spans rows that no selected column tells apart",
    WholeReason.WINDOW: "a window spans rows that no selected column tells apart",
    WholeReason.DISTINCT: "a DISTINCT spans rows that no selected column tells apart",
    WholeReason.JOIN: "a join can carry the change to any row",
    WholeReason.SUBQUERY: "a subquery can carry the change to any row",
    WholeReason.UNNEST: "an UNNEST hides which rows change",
    WholeReason.NO_KEY: "no selected column tells which rows change",
    WholeReason.TOO_COMPLEX: "its query is too large to analyse",
    WholeReason.UNSUPPORTED: "it uses SQL that is not analysed",
    WholeReason.COLUMNS_CHANGED: "the columns of an input changed",
    WholeReason.OLD_ROWS_GONE: "the rows that it was built from can no longer be read",
    WholeReason.FILE_REPLACED: "a file was changed or removed, and its old rows are not known",
    WholeReason.FILES_READ_DIFFERENTLY: "the new files may change how the old ones are read",
    WholeReason.SMALL: "that is quicker for inputs under 1 MB in a build of over 20 tables",
    WholeReason.LARGE_CHANGE: "the change reaches so many rows that this is quicker",
    WholeReason.ROWS_NOT_FOUND: (
        "its table lacks rows that the removed input rows should have given"
    ),
    WholeReason.FAILED: "the query failed on the changed rows alone",
}
_SPLIT_WORDS = {
    WholeReason.RECURSION: "a recursive query reads its largest input",
    WholeReason.PIVOT: "a PIVOT needs all rows",
    WholeReason.LIMIT: "a LIMIT needs all rows",
    WholeReason.AGGREGATE: "an aggregate has no key to split by, and no partial sums",
    WholeReason.WINDOW: "a window has no key to split by",
    WholeReason.DISTINCT: "a DISTINCT has no key to split by",
    WholeReason.JOIN: "a join has no key to split by",
    WholeReason.SUBQUERY: "a subquery needs all rows of its largest input",
    WholeReason.UNNEST: "an UNNEST hides the key to split by",
    WholeReason.NO_KEY: "it has no key to split by",
    WholeReason.SMALL_INPUTS: "its inputs are small",
    WholeReason.ONE_FILE: "its largest input is one file that cannot be read in pieces",
    WholeReason.EARLIER_CALLS: "it goes on from its earlier calls",
    WholeReason.UNSTORABLE: "its tasks would pass on a type that the lake cannot keep",
    WholeReason.ONE_WORKER: "only one task runs at a time",
    WholeReason.COSTLY_EXCHANGE: "that is quicker than an exchange among so few nodes",
    WholeReason.HISTORY: "it keeps history, and has no microbatches",
    WholeReason.FAILED: "it failed on a part of the rows",
}


class Site(Struct, frozen=True):
    """An offset in the SQL of the query itself, or of the view or source that is named."""

    offset: int
    within: TableName | None = None


class RunWhole(Exception):
    """Nothing short of running the whole query is known to give its rows, or to be quicker."""

    def __init__(self, reason: WholeReason, site: Site | None = None) -> None:
        super().__init__(reason, site)
        self.reason, self.site = reason, site
