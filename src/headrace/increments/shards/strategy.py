"""Choosing how a query is split, from its text and the sizes of its inputs. No row is read."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from headrace.core.errors import DataError
from headrace.core.splits import SplitWay
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.increments.shards.sums import PartialSums
from headrace.pipeline.schema import Columns
from headrace.sql import trees
from headrace.sql.expansion import Expansion, only_for_columns
from headrace.sql.reads import SourceRead, columns_needed
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.shard_keys import ShardKey
from headrace.sql.splitting import FinalOrder, Splitter

#: A task should read at least so many bytes, or starting it is much of its cost.
LEAST_BYTES = 32 * 2**20
#: And no more than this, so that little is lost with a node.
_MOST_BYTES = 2 * 2**30
#: Each task of an exchange writes a file for each bucket.
_MOST_BUCKETS = 1024
#: Rows take up to so many times as much in a hash table as in Parquet.
_SWELLING = 8
#: To write rows and read them again costs several times what a join of them does.
NODES_FOR_AN_EXCHANGE = 4


class Capacity(NamedTuple):
    #: How many tasks run at once, and the bytes of memory that each may take.
    workers: int
    memory: int
    #: How many of them share a node, all of whose CPUs a query in one piece would use.
    per_node: int = 1
    #: What such a query may take, if that is more.
    whole_memory: int = 0

    @property
    def has_many_nodes(self) -> bool:
        return self.workers >= NODES_FOR_AN_EXCHANGE * self.per_node

    def holds_whole(self, size: float) -> bool:
        return size * _SWELLING <= max(self.memory, self.whole_memory)

    def holds(self, size: float) -> bool:
        """Whether a task can join or group so many bytes of files in its memory."""
        return size * _SWELLING <= self.memory

    def is_small(self, size: float) -> bool:
        return size < LEAST_BYTES and self.holds(size * self.workers)

    def tasks_for(self, size: float, beside: float = 0) -> int:
        """Into how many shards to cut an input, if each task also reads so many bytes whole.

        A shard fits in memory, and all workers stay busy to the end unless tasks would be tiny.
        """
        most = max(min(_MOST_BYTES, self.memory / _SWELLING), 4 * beside)
        busy = self.workers * math.ceil(size / most / self.workers)
        return max(1, min(busy, max(int(size // LEAST_BYTES), math.ceil(size / most))))

    def buckets_for(self, size: float) -> int:
        return min(self.tasks_for(size), _MOST_BUCKETS)


@dataclass(frozen=True)
class Strategy:
    """The first tasks go by `parts` or by `key`. The last ones combine sums, and sort."""

    #: For each read that is cut into shards, in turn, the query for what comes of its rows.
    parts: Mapping[SourceRead, str]
    #: The query for what is left once those reads are empty, if anything can be.
    rest: str | None = None
    key: ShardKey | None = None
    sums: PartialSums | None = None

    def way(self, is_exchanged: bool = True) -> SplitWay:
        if self.key:
            return "keys" if is_exchanged else "ranges"
        return "sums" if self.sums else "rows"


class QuerySplit:
    """The ways to split one query. Raises RunWhole if it cannot be analysed."""

    def __init__(
        self,
        connection: Connection,
        expansion: Expansion,
        columns: Mapping[SourceRead, Columns],
        sizes: Mapping[SourceRead, int],
    ) -> None:
        self._connection = connection
        self.splitter = Splitter(connection, expansion, columns)
        require_storable(self.splitter.columns)
        self.ending: FinalOrder | None = self.splitter.ending()
        #: The columns of each read that the query may look at, and about how many bytes they are.
        self.needed = {r: columns_needed(expansion.tree, r, own) for r, own in columns.items()}
        live = (read for read in expansion.reads if read not in expansion.for_columns)
        weighed = {
            read: sizes[read] * len(self.needed[read]) // len(columns[read]) for read in live
        }
        self.sizes = dict(sorted(weighed.items(), key=lambda pair: -pair[1]))
        if not self.sizes:
            raise RunWhole(WholeReason.SMALL_INPUTS)
        self.largest = next(iter(self.sizes))

    def choose(self, capacity: Capacity) -> Strategy:
        """Raises RunWhole if no way is proved, or none would pay."""
        by_files, size = self._by_files(), self.sizes[self.largest]
        if capacity.tasks_for(size) < 2:
            raise RunWhole(WholeReason.SMALL_INPUTS)
        if not by_files:
            by_key = self.by_key()
            if not capacity.has_many_nodes and capacity.holds_whole(self.shared_by(by_key)):
                raise RunWhole(WholeReason.COSTLY_EXCHANGE)
            return by_key
        beside = self.beside(by_files.parts[self.largest], self.largest)
        if by_files.sums and by_files.sums.rest:
            beside += self.beside(by_files.sums.rest.sql, self.largest)
        if beside > max(LEAST_BYTES, size / capacity.workers) or not capacity.holds(beside):
            with suppress(RunWhole):
                by_key = self.by_key()
                shared = self.shared_by(by_key) - size
                if shared > beside / 2 and (capacity.has_many_nodes or not capacity.holds(beside)):
                    return by_key
        return by_files

    def beside(self, sql: str, read: SourceRead) -> int:
        """The bytes that each task reads whole if one read of a part is cut into shards."""
        return sum(self.sizes[each] for each in self.live_in(sql) if each != read)

    def live_in(self, sql: str) -> set[SourceRead]:
        """The reads whose rows matter to a part."""
        tree = trees.parse(self._connection, sql)
        named = {read for read in self.sizes if read.is_in(tree)}
        return named.difference(only_for_columns(tree, named))

    def shared_by(self, strategy: Strategy) -> int:
        return sum(self.sizes[read] for read in (strategy.key.origins if strategy.key else ()))

    def by_key(self) -> Strategy:
        """Final rows, or else partial sums if their key shares out more. Raises RunWhole."""
        found, causes = [], []
        for sums in dict.fromkeys((None, self._sums)):
            try:
                splitter = sums.splitter if sums else self.splitter
                key = splitter.by_shard_key(self.sizes, in_sums=bool(sums))
                found.append(Strategy({}, None, self._storable(key), sums))
            except RunWhole as cause:
                causes.append(cause)
        if not found:
            raise causes[0]
        return max(found, key=self.shared_by)

    @cached_property
    def _sums(self) -> PartialSums | None:
        """None also if a key spares the one task that would otherwise get all totals."""
        try:
            sums = PartialSums.of(self.splitter, self.largest)
            require_storable(sums.splitter.columns)
        except RunWhole:
            return None
        if sums.needs_all_totals:
            with suppress(RunWhole):
                self.splitter.by_shard_key(self.sizes)
                return None
        return sums

    def _by_files(self) -> Strategy | None:
        try:
            by_rows = self._in_turn(self.splitter, lambda query, r: query.by_rows([r]).parts[r])
        except RunWhole:
            if sums := self._sums:
                with suppress(RunWhole):
                    parts, rest = self._in_turn(sums.splitter, Splitter.partial_sums)
                    return Strategy(parts, rest, sums=sums)
            return None
        if self.ending and not self.ending.limit:  # One task would still sort and write all rows.
            raise self.ending.cause
        return Strategy(*by_rows)

    def _in_turn(
        self, query: Splitter, part_for: Callable[[Splitter, SourceRead], str]
    ) -> tuple[dict[SourceRead, str], str | None]:
        """The largest read, and then the largest of each other branch of a UNION ALL."""
        parts = {self.largest: part_for(query, self.largest)}
        unmet = self.live_in(query.sql) - self.live_in(parts[self.largest])
        for read, size in self.sizes.items():
            if read in unmet and size >= LEAST_BYTES:
                with suppress(RunWhole):
                    parts[read] = part_for(query, read)
                    unmet -= self.live_in(parts[read])
        return parts, None if parts[self.largest] == query.sql else query.sql

    def _storable(self, key: ShardKey) -> ShardKey:
        """Raises RunWhole unless the key can be computed on its own, and the rows be written."""
        try:
            for read, origins in key.origins.items():
                require_storable(self.needed[read])
                rows = no_rows(self.needed[read])
                self._connection.describe(f"SELECT {', '.join(origins)} FROM ({rows})")
        except QueryError:
            raise RunWhole(WholeReason.UNSUPPORTED) from None
        return key


def require_storable(columns: Columns) -> None:
    """Rows go from task to task in the lake's files."""
    try:
        for column in columns:
            types.stored(column)
    except DataError:
        raise RunWhole(WholeReason.UNSTORABLE) from None
