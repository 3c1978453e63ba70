"""Running a split query stage by stage. Whoever is given the tasks decides where they run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.core.splits import Split
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.engine.session import Session
from headrace.increments.changes import names
from headrace.increments.inputs import listed, whole_scan
from headrace.increments.shards.inputs import DataFiles, FilePiece, OutsideFiles, Shard, cut, evenly
from headrace.increments.shards.ranges import by_ranges
from headrace.increments.shards.strategy import MOST_BUCKETS, Capacity, QuerySplit, Strategy
from headrace.increments.shards.tasks import IntoBuckets, IntoTable, ShardTask, bucket_of
from headrace.increments.state import State
from headrace.lake.format.objects import ArrowTable, DataFile, TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns
from headrace.sql.expansion import Definitions, expand
from headrace.sql.reads import FileScan, SourceRead
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.shard_keys import ShardKey
from headrace.write.schemas import new_schema

#: Runs tasks, and gives the files of each in their order. Before it raises a task's error, it
#: waits for those that have begun, and gives theirs.
RunTasks = Callable[[Sequence[ShardTask]], Iterable[list[DataFile]]]
_Part = tuple[str, dict[SourceRead, Shard]]

#: Parquet can keep a value in less, but a hash table cannot.
_LEAST_BYTES_PER_VALUE = 2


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
            sizes = {read: _weight(shard) for read, shard in self._whole.items()}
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
        return not self._strategy.key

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
            kept = list(chain(*stage(self._last_tasks(subject, into, stage))))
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
        if (strategy.key or strategy.combiners) and (ranged := self._by_ranges()):
            is_as_good = self._split.shared_by(ranged[0]) >= self._split.shared_by(strategy)
            if is_as_good and not (strategy.combiners and ranged[0].combiners):
                return ranged
        if strategy.key:
            return strategy, []
        if len(parts := list(self._by_files(strategy))) < 2:
            raise RunWhole(WholeReason.ONE_FILE)
        return strategy, parts

    def _by_files(self, strategy: Strategy) -> Iterator[_Part]:
        shown, split = dict(self._whole), self._split
        for read, sql in strategy.parts.items():
            live = split.live_in(sql)
            others = {r: s if r in live else DataFiles.none(s.columns) for r, s in shown.items()}
            count = self._capacity.tasks_for(split.sizes[read], beside=split.beside(sql, read))
            yield from ((sql, others | {read: s}) for s in cut(self._session, shown[read], count))
            shown[read] = DataFiles.none(shown[read].columns)
        if strategy.rest:
            yield strategy.rest, shown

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
                    return strategy, [(key.where(t), self._whole | {read: s}) for t, s in ranges]
        return None

    def _last_tasks(
        self, subject: str, into: IntoTable | IntoBuckets, stage: RunTasks
    ) -> list[ShardTask]:
        """Run all stages but the last."""

        def tasks(parts: Iterable[_Part], into: IntoTable | IntoBuckets) -> list[ShardTask]:
            return [
                ShardTask(subject, sql, self.columns, shown, into, self._functions)
                for sql, shown in parts
            ]

        strategy, ending, parts = self._strategy, self._split.ending, self._parts
        if not parts:
            assert strategy.key
            parts = list(self._exchanged(subject, strategy.key, stage))
        if not strategy.combiners and not ending:
            return tasks(parts, into)
        last = SourceRead("__parts", TableName("", subject), frozenset(), True, None)
        sql, key, buckets = f"FROM {last.name}", tuple[str, ...](), 1
        if strategy.combiners:
            sql, key = strategy.combined(self.columns, last.name)
        if ending:
            sorting = f" ORDER BY {ending.order}" + (
                f" LIMIT {ending.limit}" if ending.limit else ""
            )
            sql = f"FROM ({sql}){sorting}"
            if ending.limit and not strategy.combiners:
                parts = [(f"FROM ({part}){sorting}", shown) for part, shown in parts]
        elif key:
            buckets = self._buckets(self._split.sizes[self._split.largest])
        files = chain(*stage(tasks(parts, IntoBuckets((), self.columns, bucket_of(key, buckets)))))
        groups = self._grouped({last: (self.columns, list(files))}, buckets)
        return tasks([(sql, shown) for _, shown in groups], into)

    def _exchanged(self, subject: str, key: ShardKey, stage: RunTasks) -> Iterator[_Part]:
        """Sort the rows of the key's reads into buckets. A small read is shown whole instead."""
        split, capacity = self._split, self._capacity
        reads = [
            r for r in key.origins if r == split.largest or not capacity.is_small(split.sizes[r])
        ]
        buckets = self._buckets(sum(split.sizes[read] for read in reads))
        owners, tasks = [], []
        for read in reads:
            columns = split.needed[read]
            into = IntoBuckets((), columns, bucket_of(key.origins[read], buckets))
            sql, count = (
                f"SELECT {names(columns)} FROM {read.name}",
                capacity.tasks_for(split.sizes[read]),
            )
            for shard in cut(self._session, self._whole[read], count):
                owners.append(read)
                tasks.append(ShardTask(subject, sql, columns, {read: shard}, into, self._functions))
        written: dict[SourceRead, tuple[Columns, list[DataFile]]] = {
            read: (split.needed[read], []) for read in reads
        }
        for read, files in zip(owners, stage(tasks), strict=True):
            written[read][1].extend(files)
        for own, shown in self._grouped(written, buckets):
            test = f"{bucket_of(key.columns, buckets)} BETWEEN {own[0]} AND {own[-1]}"
            yield key.where(test), self._whole | shown

    def _buckets(self, size: int) -> int:
        return min(self._capacity.tasks_for(size), MOST_BUCKETS)

    def _grouped(
        self, written: Mapping[SourceRead, tuple[Columns, list[DataFile]]], buckets: int
    ) -> Iterator[tuple[list[int], dict[SourceRead, Shard]]]:
        """Runs of buckets, each for one task, now that their sizes are known."""
        shards = {r: in_buckets(columns, files, buckets) for r, (columns, files) in written.items()}
        sizes = [sum(_weight(each[n]) for each in shards.values()) for n in range(buckets)]
        count = self._capacity.tasks_for(sum(sizes))
        singly = [[number] for number in range(buckets)]
        for own in evenly(range(buckets), sizes, count) if count < buckets else singly:
            yield (
                own,
                {
                    read: DataFiles(each[0].schema, tuple(f for n in own for f in each[n].files))
                    for read, each in shards.items()
                },
            )


def in_buckets(columns: Columns, files: Iterable[DataFile], buckets: int) -> list[DataFiles]:
    """The files of an exchange, by bucket."""
    groups: list[list[DataFile]] = [[] for _ in range(buckets)]
    for file in files:
        groups[int(file.partition[0] or 0)].append(file)
    schema = new_schema(columns)
    return [DataFiles(schema, tuple(group)) for group in groups]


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


def _weight(shard: Shard) -> int:
    if not isinstance(shard, DataFiles):
        return shard.size
    return max(shard.size, shard.rows * len(shard.columns) * _LEAST_BYTES_PER_VALUE)
