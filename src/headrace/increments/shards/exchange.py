"""Bringing the rows that have one key to one task, through files in the lake's storage."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.increments.changes import names
from headrace.increments.shards.inputs import DataFiles, Shard, cut, evenly, weight
from headrace.increments.shards.strategy import Capacity
from headrace.increments.shards.tasks import IntoBuckets, ShardTask, bucket_of
from headrace.lake.format.objects import DataFile
from headrace.pipeline.schema import Columns
from headrace.sql.reads import SourceRead
from headrace.write.schemas import new_schema

#: Runs tasks, and gives the files of each in their order. Before it raises a task's error, it
#: waits for those that have begun, and gives theirs.
RunTasks = Callable[[Sequence[ShardTask]], Iterable[list[DataFile]]]
#: For each read, the files of each bucket.
Buckets = Mapping[SourceRead, Sequence[DataFiles]]


class Keyed(NamedTuple):
    """Rows to exchange."""

    rows: Shard
    #: Those that are needed, and about how many bytes they are.
    columns: Columns
    size: int
    key: tuple[str, ...]


class Exchange(NamedTuple):
    session: Session
    capacity: Capacity
    subject: str
    functions: tuple[TableName, ...]
    run: RunTasks

    def write(self, inputs: Mapping[SourceRead, Keyed], buckets: int) -> Buckets:
        """Each task takes a shard of one input, and writes a file for each bucket."""
        tasks = []
        for read, (rows, columns, size, key) in inputs.items():
            sql = f"SELECT {names(columns)} FROM {read.name}"
            into = IntoBuckets((), columns, bucket_of(key, buckets))
            tasks += [
                ShardTask(self.subject, sql, columns, {read: shard}, into, self.functions)
                for shard in cut(self.session, rows, self.capacity.tasks_for(size))
            ]
        done = list(zip(tasks, self.run(tasks), strict=True))
        return {
            read: in_buckets(each.columns, chain(*(f for t, f in done if read in t.shown)), buckets)
            for read, each in inputs.items()
        }

    def shares(self, written: Buckets) -> Iterator[tuple[list[int], dict[SourceRead, Shard]]]:
        """Runs of buckets, each for one task, now that their sizes are known."""
        sizes = [sum(map(weight, bucket)) for bucket in zip(*written.values(), strict=True)]
        numbers, count = range(len(sizes)), self.capacity.tasks_for(sum(sizes))
        for own in evenly(numbers, sizes, count) if count < len(sizes) else ([n] for n in numbers):
            files = {r: tuple(f for n in own for f in each[n].files) for r, each in written.items()}
            yield own, {read: DataFiles(written[read][0].schema, files[read]) for read in written}


def in_buckets(columns: Columns, files: Iterable[DataFile], buckets: int) -> list[DataFiles]:
    """The files of an exchange, by bucket."""
    groups: list[list[DataFile]] = [[] for _ in range(buckets)]
    for file in files:
        groups[int(file.partition[0] or 0)].append(file)
    schema = new_schema(columns)
    return [DataFiles(schema, tuple(group)) for group in groups]
