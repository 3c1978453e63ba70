"""Which of a model's cursor values each row of an input bears on, as its query proves."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.increments.inputs import file_input
from headrace.increments.state import Files, Glob, State
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Column, Columns
from headrace.sql.expansion import expand
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import RunWhole
from headrace.sql.splitting import Splitter


class Origins(NamedTuple):
    #: The query's cursor column.
    column: Column
    #: For each input of which that is proved, the cursor as an expression of the input's columns:
    #: one for each time that the query reads it.
    expressions: dict[TableName, list[str]]
    #: Whether each row of the result comes of one row of those inputs, whatever others they have.
    is_row_wise: bool


def find_origins(
    session: Session,
    query: Query,
    cursor: str,
    inputs: Collection[TableName],
    tables: Mapping[TableName, TableVersion | ArrowTable],
) -> Origins | None:
    """None if nothing is proved, so that the query must see all of its inputs' rows."""

    def function(name: TableName) -> Query | None:
        found = tables.get(name) if name.is_function else None
        return found.view if isinstance(found, TableVersion) else None

    def columns(read: SourceRead) -> Columns:
        if isinstance(read.source, TableName):
            return tables[read.source].columns
        folder = read.source.folder
        state: State = {Glob(each, folder): Files({}) for each in read.source.patterns}
        return file_input(session, read, state, state).columns

    session.open(query)
    with suppress(RunWhole, QueryError, RecursionError):
        # A clock or a random number changes a row's values, but not the period that it lies in.
        expansion = expand(session, replace(query, volatility=()), function)
        splitter = Splitter(session, expansion, {read: columns(read) for read in expansion.reads})
        named = [fold(column.name) for column in splitter.columns]
        if fold(cursor) not in named or ((ending := splitter.ending()) and ending.limit):
            return None
        position, expressions = named.index(fold(cursor)), {}
        for table in inputs:
            found = [splitter.origin(r, position) for r in expansion.reads if r.source == table]
            if found and all(found):
                expressions[table] = list(dict.fromkeys(filter(None, found)))
        if expressions:
            reads = [read for read in expansion.reads if read.source in inputs]
            return Origins(splitter.columns[position], expressions, _is_row_wise(splitter, reads))
    return None


def _is_row_wise(splitter: Splitter, reads: list[SourceRead]) -> bool:
    try:
        return len(reads) == 1 and bool(splitter.by_rows(reads))
    except RunWhole:
        return False
