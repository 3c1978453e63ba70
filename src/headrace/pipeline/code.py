"""What makes rows: a SQL query, a Python function, or a seed's file."""

from msgspec import Struct, field

from headrace.core.errors import Place
from headrace.core.names import Scalar, TableName
from headrace.core.sql_text import SqlText
from headrace.core.volatility import Volatility
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.environment import Environment
from headrace.pipeline.schema import Columns, Contract


class Script(Struct, frozen=True):
    """A Python function, as read from its file without running it."""

    function: str
    place: Place
    #: The text of its file and of every project module that it can reach, by path.
    sources: dict[str, str]
    #: A digest of the code that it can reach, without comments or layout.
    digest: str
    volatility: tuple[Volatility, ...] = field(name="signs")
    #: Where its text suggests that it reads files. It counts only if a worker cannot see them.
    file_volatility: tuple[Volatility, ...] = field(default=(), name="file_signs")
    #: None for Headrace's own.
    environment: Environment | None = None
    internet_access: bool = False


class Routine(Struct, frozen=True, omit_defaults=True):
    """What makes a query a function. A scalar one returns one column."""

    arguments: Columns
    returns: Columns
    is_table: bool = False
    #: What runs in place of the query.
    python: Script | None = None
    vectorized: bool = False


class FileRead(Struct, frozen=True, array_like=True):
    """A path or glob that a query reads, and where its string stands in the SQL."""

    pattern: str
    start: int
    end: int


class EnvironmentUse(Struct, frozen=True, array_like=True):
    """Where an environment variable's value stands in SQL, or its name if the SQL is stored."""

    name: str
    #: What opens the string or quoted name that it lies in, if any.
    quote: str
    start: int
    end: int


class Query(Struct, frozen=True, omit_defaults=True):
    """One SELECT with all that is needed to run it later. The lake stores a view as this."""

    sql: str
    #: What its bare table names mean.
    namespace: str
    #: The tables it needs, those of `inlined` queries included.
    reads: tuple[TableName, ...] = ()
    files: tuple[FileRead, ...] = ()
    #: Why it may give other rows for the same inputs.
    volatility: tuple[Volatility, ...] = field(default=(), name="signs")
    #: Whether its columns depend on the data, as those of a PIVOT without IN do.
    dynamic: bool = False
    #: Select lists over its result, innermost first, such as the one for a contract.
    selects: tuple[str, ...] = ()
    #: For a view of the lake, what its relative paths count from, as seen from the lake's folder.
    folder: str | None = None
    #: The sources and ephemeral models that a view reads, each after those it reads itself.
    inlined: "tuple[tuple[TableName, Query], ...]" = ()
    routine: Routine | None = None
    environment: tuple[EnvironmentUse, ...] = ()


class SqlCode(Struct, frozen=True):
    """SQL from a project's file. The compiler fills in all but `text`."""

    text: SqlText
    query: Query | None = None
    reads: dict[TableName, Place] = {}
    parameters: dict[str, Scalar] = {}
    environment: tuple[EnvironmentUse, ...] = ()

    @property
    def compiled(self) -> Query:
        assert self.query is not None, "only SQL that compiled is planned"
        return self.query


class Pin(Struct, frozen=True):
    """A table as another branch, tag or commit has it."""

    table: TableName
    ref: str

    @property
    def alias(self) -> TableName:
        """The name under which a run reads it. No table's own name has a slash."""
        return TableName(self.table.namespace, f"{self.table.name}/{self.ref}")

    @staticmethod
    def is_alias(name: str) -> bool:
        return "/" in name


class Input(Struct, frozen=True):
    """A table that a Python function takes as an argument."""

    argument: str
    table: TableName
    place: Place
    projection: Contract | None = None
    filter: SqlCode | None = None
    #: Whether it comes a batch at a time.
    streamed: bool = False
    #: If it is set, `table` is its alias.
    pin: Pin | None = None


class ParameterUse(Struct, frozen=True):
    """A project parameter that a Python function takes as an argument."""

    argument: str
    name: str
    place: Place
    annotation: str | None = None


class PythonCode(Script, frozen=True):
    """A model's or an expectation's function."""

    inputs: tuple[Input, ...] = ()
    parameters: tuple[ParameterUse, ...] = ()

    @property
    def reads(self) -> dict[TableName, Place]:
        return {each.table: each.place for each in self.inputs}


class SeedCode(Struct, frozen=True):
    """A CSV file, by its path from the project's root."""

    path: str
    options: CsvOptions

    @property
    def reads(self) -> dict[TableName, Place]:
        return {}
