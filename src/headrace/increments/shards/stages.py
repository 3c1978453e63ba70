"""Running a split query stage by stage. Whoever is given the tasks decides where they run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.core.splits import Split
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.engine.session import Session
from headrace.increments.inputs import listed, whole_scan
from headrace.increments.shards.exchange import Buckets, Exchange, Keyed, RunTasks, in_buckets
from headrace.increments.shards.inputs import DataFiles, FilePiece, OutsideFiles, Shard, cut, weight
from headrace.increments.shards.ranges import by_ranges
from headrace.increments.shards.strategy import Capacity, QuerySplit, Strategy
from headrace.increments.shards.tasks import IntoBuckets, IntoTable, ShardTask, bucket_of
from headrace.increments.state import State
from headrace.lake.format.objects import ArrowTable, DataFile, TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns
from headrace.sql.expansion import Definitions, expand
from headrace.sql.reads import FileScan, SourceRead
from headrace.sql.reasons import RunWhole, WholeReason

_Part = tuple[str, dict[SourceRead, Shard]]

#: What the last tasks read: the rows that the parts gave.
_PARTS = SourceRead("__parts", TableName("", ""), frozenset(), True, None)
_FEW_FILES = 1000


class ShardedQuery:
    """A query with the way to split it. Raises RunWhole if it is to run in one piece."""

    def __init__(
        self,
        session: Session,
        query: Query,
        definitions: Definitions,
        tables: Mapping[TableName, TableVersion | ArrowTable],
        files: State,
        capacity: Capacity,
    ) -> None:
        self._session, self._capacity = session, capacity
        try:
            expansion = expand(session, query, definitions)
            self._functions = expansion.functions
            for function in self._functions:
                session.mount(function)
            self._whole = {
                read: _whole_of(session, read, tables, files) for read in expansion.reads
            }
            columns = {read: shard.columns for read, shard in self._whole.items()}
            self._whole |= {r: DataFiles.none(columns[r]) for r in expansion.for_columns}
            sizes = {read: weight(shard) for read, shard in self._whole.items()}
            self._split = QuerySplit(session, expansion, columns, sizes)
            self.columns = _columns_of(session, query, tables)
            if [c.type for c in self.columns] != [c.type for c in self._split.splitter.columns]:
                raise RunWhole(WholeReason.UNSUPPORTED)
            self._strategy, self._parts = self._choose()
        except QueryError as error:
            raise RunWhole(WholeReason.UNSUPPORTED) from error
        except RecursionError:
            raise RunWhole(WholeReason.TOO_COMPLEX) from None
        self._tasks = 0

    @property
    def split(self) -> Split:
        """How it ran."""
        return Split(self._strategy.way(is_exchanged=not self._parts), self._tasks)

    @property
    def shows_all_rows(self) -> bool:
        """Whether its tasks meet only rows that the whole query does, so that their errors hold."""
        sums = self._strategy.sums  # What follows them may have kept some groups from being summed.
        return not self._strategy.key and not (sums and sums.rest)

    def run(self, subject: str, into: IntoTable | IntoBuckets, run: RunTasks) -> list[DataFile]:
        """The files of its rows. However this ends, it leaves no other file that it knows of."""
        written: list[DataFile] = []
        kept: list[DataFile] = []

        def stage(tasks: Sequence[ShardTask]) -> list[list[DataFile]]:
            self._tasks += len(tasks)
            done = []
            for files in run(tasks):
                written.extend(files)
                done.append(files)
            return done

        try:
            exchange = Exchange(self._session, self._capacity, subject, self._functions, stage)
            kept = list(chain(*stage(self._last_tasks(exchange, into))))
            return kept
        finally:
            spent = {file.path for file in written} - {file.path for file in kept}
            self._session.lake.storage.remove(spent)

    def _choose(self) -> tuple[Strategy, list[_Part]]:
        """The parts are empty if they come of an exchange."""
        try:
            strategy = self._split.choose(self._capacity)
        except RunWhole as whole:
            if whole.reason is WholeReason.COSTLY_EXCHANGE and (ranged := self._by_ranges()):
                return ranged
            raise
        if (strategy.key or strategy.sums) and (ranged := self._by_ranges()):
            is_as_good = self._split.shared_by(ranged[0]) >= self._split.shared_by(strategy)
            if is_as_good and not (strategy.sums and ranged[0].sums):
                return ranged
        if strategy.key:
            return strategy, []
        if len(parts := list(self._by_files(strategy))) < 2:
            raise RunWhole(WholeReason.ONE_FILE)
        return strategy, parts

    def _by_files(self, strategy: Strategy) -> Iterator[_Part]:
        shown, split = dict(self._whole), self._split
        for read, sql in strategy.parts.items():
            others = self._shown_to(sql, shown)
            count = self._capacity.tasks_for(split.sizes[read], beside=split.beside(sql, read))
            yield from ((sql, others | {read: s}) for s in cut(self._session, shown[read], count))
            shown[read] = DataFiles.none(shown[read].columns)
        if strategy.rest:
            yield strategy.rest, self._shown_to(strategy.rest, shown)

    def _by_ranges(self) -> tuple[Strategy, list[_Part]] | None:
        """Without an exchange, if a key shares out one table whose files are in its order."""
        read = self._split.largest
        if not isinstance(table := self._whole[read], DataFiles):
            return None
        with suppress(RunWhole):
            strategy = self._split.by_key()
            key, count = strategy.key, self._capacity.tasks_for(self._split.sizes[read])
            assert key
            if len(key.origins) > 1:
                return None
            for origin, value in zip(key.origins[read], key.columns, strict=True):
                if ranges := by_ranges(table, origin, value, count):
                    others = self._shown_to(key.where("true"), self._whole)
                    return strategy, [(key.where(t), others | {read: s}) for t, s in ranges]
        return None

    def _last_tasks(self, exchange: Exchange, into: IntoTable | IntoBuckets) -> list[ShardTask]:
        """Run all stages but the last."""
        sums, ending = self._strategy.sums, self._split.ending
        parts = self._parts or list(self._exchanged(exchange))
        if not sums and not ending:
            return self._as_tasks(exchange, parts, self.columns, into)
        sql, columns, key = f"FROM {_PARTS.name}", self.columns, tuple[str, ...]()
        if sums:
            sql, columns = sums.finished(_PARTS.name), sums.splitter.columns
            key = () if ending or sums.needs_all_totals else sums.key
        elif ending and ending.limit:
            parts = [(ending.of(part), shown) for part, shown in parts]
        sql = ending.of(sql) if ending else sql
        shares = exchange.shares(self._gathered(exchange, parts, columns, key))
        others = self._shown_to(sql, self._whole)
        return self._as_tasks(exchange, [(sql, others | s) for _, s in shares], self.columns, into)

    def _shown_to(self, sql: str, shards: Mapping[SourceRead, Shard]) -> dict[SourceRead, Shard]:
        """A task gets no files of a read whose rows do not matter to it."""
        live = self._split.live_in(sql)
        return {r: s if r in live else DataFiles.none(s.columns) for r, s in shards.items()}

    def _exchanged(self, exchange: Exchange) -> Iterator[_Part]:
        """A part for each share of the keys. A small read is shown whole instead."""
        split, key = self._split, self._strategy.key
        assert key
        inputs = {
            read: Keyed(self._whole[read], split.needed[read], split.sizes[read], origins)
            for read, origins in key.origins.items()
            if read == split.largest or not self._capacity.is_small(split.sizes[read])
        }
        buckets = self._capacity.buckets_for(sum(each.size for each in inputs.values()))
        others = self._shown_to(key.where("true"), self._whole)
        for own, shown in exchange.shares(exchange.write(inputs, buckets)):
            test = f"{bucket_of(key.columns, buckets)} BETWEEN {own[0]} AND {own[-1]}"
            yield key.where(test), others | shown

    def _gathered(
        self, exchange: Exchange, parts: list[_Part], columns: Columns, key: tuple[str, ...]
    ) -> Buckets:
        """Run the parts, for their rows by a key.

        Sums are often few, so many parts write one file each, and only large ones are exchanged.
        """
        buckets = self._capacity.buckets_for(self._split.sizes[self._split.largest]) if key else 1
        is_direct = len(parts) * buckets <= _FEW_FILES
        count = buckets if is_direct else 1
        into = IntoBuckets((), columns, bucket_of(key, count))
        files = chain(*exchange.run(self._as_tasks(exchange, parts, columns, into)))
        written = in_buckets(columns, files, count)
        size = weight(written[0])
        if is_direct or not key or (buckets := self._capacity.buckets_for(size)) == 1:
            return {_PARTS: written}
        return exchange.write({_PARTS: Keyed(written[0], columns, size, key)}, buckets)

    def _as_tasks(
        self,
        exchange: Exchange,
        parts: Iterable[_Part],
        columns: Columns,
        into: IntoTable | IntoBuckets,
    ) -> list[ShardTask]:
        return [
            ShardTask(exchange.subject, sql, columns, shown, into, self._functions)
            for sql, shown in parts
        ]


def _whole_of(
    session: Session,
    read: SourceRead,
    tables: Mapping[TableName, TableVersion | ArrowTable],
    files: State,
) -> Shard:
    if isinstance(source := read.source, FileScan):
        columns = session.describe(whole_scan(session, source)).columns
        stamps = listed(source, files).stamps
        return OutsideFiles(source, columns, tuple(FilePiece(n, s) for n, (s, _) in stamps.items()))
    table = tables[source]
    return table if isinstance(table, ArrowTable) else DataFiles.of(session.lake, table)


def _columns_of(
    session: Session, query: Query, tables: Mapping[TableName, TableVersion | ArrowTable]
) -> Columns:
    """Under the names that the query gives them as it is written. Its inputs are not opened."""
    functions = tuple(name for name in query.reads if name.is_function)
    empty = tuple(
        (name, Query(no_rows(tables[name].columns), name.namespace))
        for name in query.reads
        if not name.is_function
    )
    view = replace(query, reads=functions, inlined=(*empty, *query.inlined))
    return session.describe(f"FROM {session.definitions.view(view)}").columns
