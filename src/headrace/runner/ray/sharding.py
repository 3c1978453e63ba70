"""The driver's side of a query that is split over the cluster."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError, ModelError
from headrace.core.names import TableName
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.increments.shards.inputs import OutsideFiles
from headrace.increments.shards.stages import ShardedQuery
from headrace.increments.shards.tasks import IntoBuckets, IntoTable, ShardTask
from headrace.increments.state import Files, Glob, State, size_of, sources
from headrace.lake.format.objects import ArrowTable, DataFile, Result, TableVersion
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.env_vars import resolved
from headrace.pipeline.policies import Materialization
from headrace.planner.external_files import Listing
from headrace.planner.plan import Step
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.ray import jobs, shipping
from headrace.runner.ray.inputs import without_tables
from headrace.runner.ray.job_group import JobGroup
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.write import writes
from headrace.write.contracts import shape
from headrace.write.schemas import new_schema


class Sharding:
    """For one node or check. Its methods raise RunWhole if the caller must use one task."""

    def __init__(self, group: JobGroup, session: Session, outputs: Outputs) -> None:
        self._group, self._session, self._outputs = group, session, outputs
        self.capacity, self.lake = group.cluster.capacity, session.lake
        self._listings = {(each.root, each.pattern): each for each in group.inputs.files}

    def obstacle(self, read: Query | Iterable[TableName], least: int) -> WholeReason | None:
        """What rules a split out without a look at the code."""
        if self.capacity.workers < 2:
            return WholeReason.ONE_WORKER
        is_small = (size := self.size(read)) < least and self.capacity.holds(size)
        return WholeReason.SMALL_INPUTS if is_small else None

    def model(self, step: Step) -> Materialized:
        node = step.node
        assert isinstance(node.code, SqlCode)
        query = self.query(node.code.compiled)
        fit = shape(node.name, query.columns, node.contract)
        selects = (fit.select,) if fit.select else ()
        into = IntoTable(selects, fit.columns, area="cache")
        if node.writing is Materialization.TABLE:
            into = IntoTable(selects, fit.columns, node.partitioning)
        try:
            files = self.run(query, node.name, into)
        except ModelError as error:
            text = node.code.text
            placed = (p if p.place else QueryError(p.message).problem(text) for p in error.problems)
            raise DataError(*placed) from error
        empty = TableVersion(new_schema(fit.columns), partitioning=into.partitioning)
        table = writes.with_written(self.lake.store, empty, files)
        return Materialized(Result(table, selects), [], split=query.split)

    def query(self, query: Query) -> ShardedQuery:
        files: State = {
            n: self._files(n) for n in sources(query, self._view) if isinstance(n, Glob)
        }
        tables = self._outputs.tables
        return ShardedQuery(self._session, query, self._view, tables, files, self.capacity)

    def run(
        self, query: ShardedQuery, subject: str, into: IntoTable | IntoBuckets
    ) -> list[DataFile]:
        def run(tasks: Sequence[ShardTask]) -> Iterator[list[DataFile]]:
            return self._group.perform_all([(task, self._inputs_of(task)) for task in tasks])

        try:
            return query.run(subject, into, run)
        except ModelError as error:
            if query.shows_all_rows:
                raise
            self._group.on_line(f"One of its tasks failed, so it runs in one piece: {error}")
            raise RunWhole(WholeReason.FAILED) from error

    def _inputs_of(self, task: ShardTask) -> jobs.Inputs:
        """With the entries of its own files, and no others."""
        listings = []
        for shard in task.shown.values():
            if isinstance(shard, OutsideFiles):
                globs = (Glob(pattern, shard.scan.folder) for pattern in shard.scan.patterns)
                own = {piece.name for piece in shard.pieces}
                for listing in filter(None, map(self._listing, globs)):
                    listings.append(listing if shard.is_whole else shipping.selection(listing, own))
        return replace(without_tables(self._group.inputs), files=tuple(listings))

    def size(self, read: Query | Iterable[TableName]) -> int:
        tables = self._outputs.tables
        found = (
            self._files(n) if isinstance(n, Glob) else tables[n] for n in sources(read, self._view)
        )
        return sum(each.size if isinstance(each, ArrowTable) else size_of(each) for each in found)

    def _view(self, name: TableName) -> Query | None:
        """An ephemeral model that has run is read as the table that it left."""
        table = self._outputs.tables.get(name)
        return resolved(table.view) if isinstance(table, TableVersion) and table.view else None

    def _listing(self, name: Glob) -> Listing | None:
        lake = self._session.lake
        root = lake.project_folder(name.folder) if name.folder else self._session.root
        return self._listings.get((root, name.pattern))

    def _files(self, name: Glob) -> Files:
        listing = self._listing(name)
        return Files(listing.versions if listing else {})
