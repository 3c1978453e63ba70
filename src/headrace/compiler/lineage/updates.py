"""What an incremental model, a snapshot or a materialization adds to the lineage of its code."""

from typing import NamedTuple

from msgspec.structs import replace

from headrace.compiler.lineage.sql_nodes import QueryTracer
from headrace.engine.connection import Connection
from headrace.pipeline.code import Query
from headrace.pipeline.graph import Graph
from headrace.pipeline.schema import Columns
from headrace.pipeline.scripted import Scripted
from headrace.pipeline.updates import Custom, History, Incremental, Update
from headrace.sql.lineage.relations import End, Origins, Output, Relation, StopCause, united

_CLOCK: Origins = frozenset({End(StopCause.CLOCK)})


class _NewRows(NamedTuple):
    sql: str = "FROM new_rows"
    columns: Columns = ()


def as_updated(update: Update | None, found: Relation, connection: Connection) -> Relation:
    match update:
        case Scripted():
            return _scripted(update, found, connection)
        case History():
            return _with_history(update, found)
        case Incremental():
            keys = (*update.unique_key, *([update.cursor.column] if update.cursor else ()))
            return replace(found, rows=found.rows | united(map(found.named, keys)))
        case Custom():
            end = End(StopCause.CUSTOM, update.name)
            columns = tuple(replace(each, origins=each.origins | {end}) for each in found.columns)
            return Relation((*columns, Output(None, frozenset({end}))), found.rows | {end})
    return found


def _scripted(update: Scripted, found: Relation, connection: Connection) -> Relation:
    """The format's own SQL says what its columns and its key are made from."""

    def traced(sql: str) -> Relation:
        return QueryTracer(connection, Graph({}, ()), Query(sql, "main"), lambda _: found).traced()

    new, own = _NewRows(), {column.key for column in found.columns}
    columns = (
        each if each.key in own or each.origins else replace(each, origins=_CLOCK)
        for each in traced(update.first(new)).columns
    )
    deciding = (traced(f"SELECT {each} {new.sql}").whole() for each in update.deciding)
    return Relation(tuple(columns), found.rows | united(deciding))


def _with_history(history: History, found: Relation) -> Relation:
    """A version begins and ends when it was updated, or else when it was seen."""
    updated = found.named(history.updated_at) if history.updated_at else None
    observed = found.named(history.observed_at) if history.observed_at else _CLOCK
    seen = updated if history.changes and updated is not None else observed
    ends = seen if updated is None else updated | seen if history.hard_deletes else updated
    first = {"observed_at": observed, "execution_time": _CLOCK}.get(history.initial or "", ends)
    checks_all = updated is None and history.check_columns is None
    times = filter(None, (history.updated_at, history.observed_at))
    names = (*history.unique_key, *(history.check_columns or ()), *times)
    deciding = found.whole() if checks_all else frozenset()
    validity = Output(history.valid_from, ends | first), Output(history.valid_to, ends)
    return Relation(
        (*found.columns, *validity), found.rows | deciding | united(map(found.named, names))
    )
