"""Bringing a table up to date from the changes in its query's inputs.

Inputs change one read after the other: when it is a read's turn, those before it show their new
rows and those after it their old ones. The steps add up to the whole change, and each has only one
read that differs, which is the case that `sql.splitting` proves things about.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from headrace.core.names import TableName
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.increments.changes import Change, difference, held, union
from headrace.increments.inputs import (
    Changes,
    Input,
    file_input,
    size_of_change,
    table_input,
)
from headrace.increments.keys import Keys, keys_of
from headrace.increments.patches import Patch, find_stale, limited, patch_by_rows, write_patch
from headrace.increments.state import State, size_of
from headrace.increments.sums import combine
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns
from headrace.sql.expansion import Definitions, expand
from headrace.sql.reads import Read, showing
from headrace.sql.reasons import Reason, RunWhole
from headrace.sql.splitting import ByKeys, Ending, Splitter

T = TypeVar("T")


class Method(StrEnum):
    #: The rows that the query reads are as they were.
    NOTHING = "nothing"
    ROWS = "rows"
    SUMS = "sums"
    KEYS = "keys"


@dataclass(frozen=True)
class Thresholds:
    """Where running whole is quicker."""

    #: So many bytes are compared even if they are all of a table, as after it ran whole.
    always_compared: float = 32 * 2**20
    #: The largest share of the inputs, or of the table's rows, that may have changed.
    most_share: float = 0.3


#: For work that is costly for each row, and for tests.
ALWAYS = Thresholds(math.inf, math.inf)


@dataclass(frozen=True)
class Build:
    """A table that `query` gave over the inputs `before`, with the same code as today.

    A table that is in neither state must not have changed.
    """

    name: object
    query: Query
    definitions: Definitions
    table: TableVersion
    before: State
    after: State


@dataclass(frozen=True)
class Update:
    table: TableVersion
    change: Change
    method: Method


def update(
    session: Session, build: Build, known: Changes, thresholds: Thresholds | None = None
) -> Update:
    """The table over the inputs `after`. Its change is added to `known`, for its readers.

    Raises RunWhole if that is what the caller must do. An error in the query is left for the whole
    run to report, as a step may meet rows together that no whole run does.
    """
    thresholds = thresholds or Thresholds()
    _check_sizes(session, build, known, thresholds)
    try:
        done = _Updater(session, build, known, thresholds).run()
    except QueryError as error:
        raise RunWhole(Reason.FAILED) from error
    except RecursionError:
        raise RunWhole(Reason.TOO_COMPLEX) from None
    known[build.table.content, done.table.content] = done.change
    return done


def _check_sizes(session: Session, build: Build, known: Changes, thresholds: Thresholds) -> None:
    size = sum(map(size_of, build.after.values()))
    if build.before.keys() != build.after.keys() or not session.lake.is_whole(build.table):
        raise RunWhole(Reason.OLD_ROWS_GONE)
    changed = sum(
        size_of_change(session, build.before[key], new, known) for key, new in build.after.items()
    )
    if changed > max(thresholds.most_share * size, thresholds.always_compared):
        raise RunWhole(Reason.LARGE_CHANGE)


class _Updater:
    def __init__(
        self, session: Session, build: Build, known: Changes, thresholds: Thresholds
    ) -> None:
        self._session, self._build, self._known = session, build, known
        self._table, self._columns = build.table, build.table.columns
        self._most_share = thresholds.most_share
        expansion = expand(session, build.query, build.definitions)
        for function in expansion.functions:
            session.mount(function)
        self._inputs = {read: self._input(read) for read in expansion.reads}
        for read in expansion.for_columns:
            each = self._inputs[read]
            self._inputs[read] = Input(each.columns, each.new, each.new)
        columns = {read: each.columns for read, each in self._inputs.items()}
        self._splitter = Splitter(session, expansion, columns)
        self._changes: dict[Read, Change] = {}

    def _input(self, read: Read) -> Input:
        build = self._build
        if not isinstance(read.source, TableName):
            return file_input(self._session, read, build.before, build.after)
        old, new = build.before.get(read.source), build.after.get(read.source)
        if not old and not new:
            rows = self._session.describe(f"FROM {self._session.mount(read.source)}")
            return Input(rows.columns, rows.sql, rows.sql)
        if not isinstance(old, TableVersion) or not isinstance(new, TableVersion):
            raise RunWhole(Reason.OLD_ROWS_GONE, read.site)
        return table_input(self._session, read, old, new, self._known)

    def run(self) -> Update:
        if _types(self._splitter.columns) != _types(self._columns):
            raise RunWhole(Reason.COLUMNS_CHANGED)
        ending = self._splitter.ending()
        inputs = sum(map(size_of, self._build.after.values()))
        if ending and size_of(self._table) > self._most_share * max(inputs, 1):
            raise ending.cause  # The table has to be sorted and written anew.
        changes = {read: each.change() for read, each in self._inputs.items() if each.change}
        self._changes = {read: change for read, change in changes.items() if change.count}
        for read, change in self._changes.items():  # Joins spread a small table's change widely.
            self._check_share(change.removed.count, self._inputs[read].rows)
        method, patch = self._patch(ending)
        order = ending.order if ending else None
        table = write_patch(self._session, self._table, patch, order, self._build.name)
        return Update(table, patch.change, method)

    def _patch(self, ending: Ending | None) -> tuple[Method, Patch]:
        reads = list(self._changes)
        if not reads:
            return Method.NOTHING, Patch(None, (), self._difference([], []))
        if ending and ending.limit:
            patch = self._by_keys(self._splitter.by_keys(reads))
            return Method.KEYS, limited(self._session, self._table, patch, ending)
        if rows := _if_proved(self._splitter.by_rows, reads):
            return Method.ROWS, self._by_rows(rows.parts)
        if sums := _if_proved(self._splitter.by_sums, reads):
            removed, added = (self._steps(sums.parts, side) for side in ("removed", "added"))
            if combined := combine(self._session, self._table, sums.combiners, removed, added):
                return Method.SUMS, combined
        return Method.KEYS, self._by_keys(self._splitter.by_keys(reads))

    def _by_rows(self, parts: Mapping[Read, str]) -> Patch:
        change = self._difference(self._steps(parts, "removed"), self._steps(parts, "added"))
        self._check_share(change.removed.count, self._table.rows)
        return patch_by_rows(self._session, self._table, change)

    def _by_keys(self, split: ByKeys) -> Patch:
        session, columns = self._session, self._columns
        touched = union(self._steps(split.probes, "removed", "added"), columns)
        keys = keys_of(session, tuple(columns[position] for position in split.key), touched)
        if not keys.count:
            return Patch(None, (), self._difference([], []))
        stale = find_stale(session, self._table, keys)
        self._check_share(stale.rows.count, self._table.rows)
        new = {read: each.new for read, each in self._inputs.items()}
        if not (listed := keys.listed(session)):
            new |= {read: self._bearing_on(keys, split, read) for read in split.probes}
        whole = union([showing(self._splitter.sql, new)], columns)
        fresh = held(session, keys.among(whole, listed))
        return Patch(stale, [fresh.sql], self._difference([stale.rows.sql], [fresh.sql]))

    def _bearing_on(self, keys: Keys, split: ByKeys, read: Read) -> str:
        """A read's rows, less those that are proved to have no bearing on any of the keys."""
        rows = self._inputs[read].new
        for position, column in zip(split.key, keys.columns, strict=True):
            if origin := self._splitter.origin(read, position):
                return keys.through(rows, origin, column)
        return rows

    def _steps(self, queries: Mapping[Read, str], *sides: str) -> list[str]:
        """Each changed read's query, over those sides of its change, in its turn."""
        shown = {
            read: each.old if read in queries else each.new for read, each in self._inputs.items()
        }
        steps = []
        for read, sql in queries.items():
            batches = [getattr(self._changes[read], side) for side in sides]
            if rows := [batch.sql for batch in batches if batch.count]:
                steps.append(showing(sql, shown | {read: union(rows, self._inputs[read].columns)}))
            shown[read] = self._inputs[read].new
        return steps

    def _difference(self, old: list[str], new: list[str]) -> Change:
        return difference(self._session, self._columns, old, new)

    def _check_share(self, rows: int, of: int | None) -> None:
        if rows > self._most_share * (of or 1):
            raise RunWhole(Reason.LARGE_CHANGE)


def _if_proved(split: Callable[[list[Read]], T], reads: list[Read]) -> T | None:
    try:
        return split(reads)
    except RunWhole:
        return None


def _types(columns: Columns) -> list[str]:
    return [column.type for column in columns]
