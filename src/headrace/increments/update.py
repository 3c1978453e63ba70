"""Bringing a table up to date from the changes in its query's inputs.

Inputs change one read after the other: when it is a read's turn, those before it show their new
rows and those after it their old ones. The steps add up to the whole change, and each has only one
read that differs, which is the case that `sql.splitting` proves things about.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import TypeVar

from headrace.core.errors import DataError
from headrace.core.names import TableName
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.changes import RowChange, difference, held, names, union
from headrace.increments.inputs import (
    Changes,
    InputSides,
    file_input,
    size_of_change,
    table_input,
    whole_scan,
)
from headrace.increments.keys import Keys, keys_of
from headrace.increments.lost_files import changed_paths, has_lost_files
from headrace.increments.patches import Patch, find_stale, limited, patch_by_rows, write_patch
from headrace.increments.state import State, size_of
from headrace.increments.sums import combine
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns
from headrace.sql.expansion import Definitions, expand
from headrace.sql.reads import SourceRead, showing
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.splitting import BySums, FinalOrder, Splitter
from headrace.write.unions import union_all

T = TypeVar("T")

_SMALL_INPUTS = 2**20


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
    change: RowChange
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
        raise RunWhole(WholeReason.FAILED) from error
    except DataError as error:  # A damaged file, which the whole run may not need.
        raise RunWhole(WholeReason.OLD_ROWS_GONE) from error
    except RecursionError:
        raise RunWhole(WholeReason.TOO_COMPLEX) from None
    known[build.table.content, done.table.content] = done.change
    return done


def _check_sizes(session: Session, build: Build, known: Changes, thresholds: Thresholds) -> None:
    size = sum(map(size_of, build.after.values()))
    if build.before.keys() != build.after.keys() or not session.lake.is_whole(build.table):
        raise RunWhole(WholeReason.OLD_ROWS_GONE)
    changed = sum(
        size_of_change(session, build.before[key], new, known) for key, new in build.after.items()
    )
    if changed > max(thresholds.most_share * size, thresholds.always_compared):
        raise RunWhole(WholeReason.LARGE_CHANGE)


class _Updater:
    def __init__(
        self, session: Session, build: Build, known: Changes, thresholds: Thresholds
    ) -> None:
        self._session, self._build, self._known = session, build, known
        self._table, self._columns = build.table, build.table.columns
        self._most_share = thresholds.most_share
        self._size = sum(map(size_of, build.after.values()))
        expansion = expand(session, build.query, build.definitions)
        for function in expansion.functions:
            session.mount(function)
        #: For each read that has lost files, what the paths of its changed files tell.
        self._paths: dict[SourceRead, Rows] = {}
        self._inputs = {read: self._input(read) for read in expansion.reads}
        for read in expansion.for_columns:
            each = self._inputs[read]
            self._paths.pop(read, None)
            self._inputs[read] = InputSides(each.columns, each.new, each.new)
        columns = {read: each.columns for read, each in self._inputs.items()}
        self._splitter = Splitter(session, expansion, columns)
        self._changes: dict[SourceRead, RowChange] = {}

    def _input(self, read: SourceRead) -> InputSides:
        build = self._build
        if not isinstance(read.source, TableName):
            if not has_lost_files(read.source, build.before, build.after):
                return file_input(self._session, read, build.before, build.after)
            self._paths[read] = changed_paths(self._session, read, build.before, build.after)
            rows = self._session.describe(whole_scan(self._session, read.source))
            return InputSides(rows.columns, rows.sql, rows.sql)
        old, new = build.before.get(read.source), build.after.get(read.source)
        if not old and not new:
            rows = self._session.describe(f"FROM {self._session.mount(read.source)}")
            return InputSides(rows.columns, rows.sql, rows.sql)
        if not isinstance(old, TableVersion) or not isinstance(new, TableVersion):
            raise RunWhole(WholeReason.OLD_ROWS_GONE, read.site)
        return table_input(self._session, read, old, new, self._known)

    def run(self) -> Update:
        if _types(self._splitter.columns) != _types(self._columns):
            raise RunWhole(WholeReason.COLUMNS_CHANGED)
        ending = self._splitter.ending()
        if ending and size_of(self._table) > max(self._most_share * self._size, _SMALL_INPUTS):
            raise ending.cause  # The table has to be sorted and written anew.
        changes = {read: each.change() for read, each in self._inputs.items() if each.change}
        self._changes = {read: change for read, change in changes.items() if change.count}
        for read, change in self._changes.items():  # Joins spread a small table's change widely.
            self._check_share(change.removed.count, self._inputs[read].rows)
        method, patch = self._patch(ending)
        order = ending.order if ending else None
        table = write_patch(self._session, self._table, patch, order, self._build.name)
        return Update(table, patch.change, method)

    def _patch(self, ending: FinalOrder | None) -> tuple[Method, Patch]:
        reads, splitter = list(self._changes), self._splitter
        if not reads and not self._paths:
            return Method.NOTHING, Patch(None, (), self._difference([], []))
        if ending and ending.limit:
            return Method.KEYS, limited(self._session, self._table, self._by_keys(reads), ending)
        if self._paths:
            return Method.KEYS, self._by_keys(reads)
        if rows := _if_proved(splitter.by_rows, reads):
            return Method.ROWS, self._by_rows(rows.parts)
        if sums := _if_proved(partial(splitter.by_sums, pads=True), reads):
            return self._by_sums(sums)
        return Method.KEYS, self._by_keys(reads)

    def _by_rows(self, parts: Mapping[SourceRead, str]) -> Patch:
        change = self._difference(self._steps(parts, "removed"), self._steps(parts, "added"))
        self._check_share(change.removed.count, self._table.rows)
        return patch_by_rows(self._session, self._table, change)

    def _by_sums(self, sums: BySums) -> tuple[Method, Patch]:
        key = [position for position, combiner in enumerate(sums.combiners) if not combiner]

        def recompute(keys: Keys) -> str:
            if not key:  # That is all of the query, and this raises the verdict that says why.
                self._splitter.by_keys(list(sums.parts))
            self._check_share(keys.count, self._table.rows)
            return self._rows_for(keys, key, sums.parts)

        removed = self._steps(sums.parts, "removed", padded=sums.padded)
        added = self._steps(sums.parts, "added", padded=sums.padded)
        patch = combine(self._session, self._table, sums.combiners, removed, added, recompute)
        return Method.KEYS if patch.fresh[1:] else Method.SUMS, patch

    def _by_keys(self, reads: list[SourceRead]) -> Patch:
        session, columns, splitter = self._session, self._columns, self._splitter
        split = splitter.by_keys(reads)
        key, touched = split.key, [union(self._steps(split.probes, "removed", "added"), columns)]
        if self._paths:  # They take their turns first, so no step needs their old rows.
            key = (splitter.by_paths({r: each.columns for r, each in self._paths.items()}, key),)
            touched = [f"SELECT {names([columns[key[0]]])} FROM ({touched[0]})"] + [
                f"SELECT {splitter.origin(read, key[0])} FROM ({paths.sql})"
                for read, paths in self._paths.items()
            ]
        keys = keys_of(session, tuple(columns[each] for each in key), union_all(touched))
        if not keys.count:
            return Patch(None, (), self._difference([], []))
        stale = find_stale(session, self._table, keys)
        self._check_share(stale.rows.count, self._table.rows)
        fresh = self._rows_for(keys, key, [*reads, *self._paths])
        return Patch(stale, [fresh], self._difference([stale.rows.sql], [fresh]))

    def _rows_for(self, keys: Keys, positions: Sequence[int], changed: Iterable[SourceRead]) -> str:
        """Run the query for some keys, which are the columns at `positions`."""
        new = {read: each.new for read, each in self._inputs.items()}
        if not (listed := keys.listed(self._session)):
            new |= {read: self._bearing_on(keys, positions, read) for read in changed}
        whole = union([showing(self._splitter.sql, new)], self._columns)
        return held(self._session, keys.among(whole, listed)).sql

    def _bearing_on(self, keys: Keys, positions: Sequence[int], read: SourceRead) -> str:
        """A read's rows, less those that are proved to have no bearing on any of the keys."""
        rows = self._inputs[read].new
        for position, column in zip(positions, keys.columns, strict=True):
            if origin := self._splitter.origin(read, position):
                return keys.through(rows, origin, column)
        return rows

    def _steps(
        self, queries: Mapping[SourceRead, str], *sides: str, padded: Collection[SourceRead] = ()
    ) -> list[str]:
        """Each changed read's query, over those sides of its change, in its turn."""
        shown = {
            read: each.old if read in queries else each.new for read, each in self._inputs.items()
        }
        steps = []
        for read, sql in queries.items():
            given, change = self._inputs[read], self._changes[read]
            if read in padded:
                both = union([change.removed.sql, change.added.sql], given.columns)
                state = given.old if sides == ("removed",) else given.new
                steps.append(showing(sql, shown | {read: state, read.changes: both}))
            elif rows := [b.sql for side in sides if (b := getattr(change, side)).count]:
                steps.append(showing(sql, shown | {read: union(rows, given.columns)}))
            shown[read] = given.new
        return steps

    def _difference(self, old: list[str], new: list[str]) -> RowChange:
        return difference(self._session, self._columns, old, new)

    def _check_share(self, rows: int, of: int | None) -> None:
        """Over small inputs, to finish takes no longer than to start again."""
        if self._size > _SMALL_INPUTS and rows > self._most_share * (of or 1):
            raise RunWhole(WholeReason.LARGE_CHANGE)


def _if_proved(split: Callable[[list[SourceRead]], T], reads: list[SourceRead]) -> T | None:
    try:
        return split(reads)
    except RunWhole:
        return None


def _types(columns: Columns) -> list[str]:
    return [column.type for column in columns]
