"""What a node does for each kind of job, once its session has the job's inputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from headrace.checks.audits import is_unique_by_bitmap, query_of
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.audits import still_holds
from headrace.increments.cursors.batch_files import BatchFiles
from headrace.increments.shards.inputs import select_of
from headrace.increments.shards.tasks import ShardTask, run_shard, write_buckets
from headrace.lake.format.objects import TableVersion
from headrace.planner.plan import Step
from headrace.runner.checks import Checker
from headrace.runner.materialize import Materializer
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.partial import update_in_part
from headrace.runner.python_calls import PythonCaller
from headrace.runner.ray import jobs
from headrace.sql.reasons import RunWhole
from headrace.write import writes

if TYPE_CHECKING:
    from headrace.runner.row_wise import RowWiseRun


class Operations(NamedTuple):
    session: Session
    outputs: Outputs
    functions: PythonCaller
    on_line: Callable[[str], None]

    def perform(self, job: jobs.RayJob) -> object:
        session, outputs, on_line = self.session, self.outputs, self.on_line
        previous = getattr(job.operation, "previous", None)
        models = Materializer(
            job.inputs.graph, lambda _: previous, session, outputs, self.functions
        )
        match job.operation:
            case jobs.Materialize(step, _, baseline, batches):
                return models.run(step, on_line, baseline, batches)
            case jobs.UpdateInPart(step, baseline):
                try:
                    result, extent = update_in_part(session, outputs, step.node, baseline)
                except RunWhole as whole:
                    return RunWhole(whole.reason, whole.site)  # Without its traceback.
                return Materialized(result, [], extent=extent)
            case jobs.Accumulate(node, new, fingerprint):
                return models.accumulate(node, new, fingerprint)
            case jobs.FindBatches(step):
                return models.find_batches(step, on_line)
            case jobs.MaterializeBatch(step, window, own):
                with self._standing_in(own):
                    return models.run_batch(step, window, on_line)
            case ShardTask() as task:
                files = run_shard(session, task)
                session.lake.storage.share(file.path for file in files)
                return files
            case jobs.BucketInput(step, bucket):
                return write_buckets(session, self._row_wise(step).input(), bucket)
            case jobs.CallRowWise(step, rows):
                session.lake.integrity.check_fully(rows.files, step.node.name)
                return self._row_wise(step).run(Rows(select_of(session, rows), rows.columns))
            case jobs.UniteLedgers(step, entries, columns):
                return self._row_wise(step).unite(entries, columns)
            case jobs.RunCheck(check, passed):
                checker = Checker(session, outputs, self.functions, job.settings.strict)
                return checker.verdict(check, on_line, passed)
            case jobs.CheckChange(audit, since):
                query, known = query_of(audit), outputs.changes
                return still_holds(session, audit, query, since, outputs.definition, known)
            case jobs.CheckUnique(rows, column, condition):
                source = f"(FROM ({select_of(session, rows)}) WHERE {condition})"
                return is_unique_by_bitmap(session, source, column, rows.rows)

    @contextmanager
    def _standing_in(self, files: BatchFiles) -> Iterator[None]:
        """The session outlasts the job, and other jobs must see all rows under these names."""
        session, tables = self.session, self.outputs.tables
        in_use = {name: tables[name] for name in files if session.unmount(name)}
        for name, own in files.items():
            tables[name] = writes.with_written(
                session.lake.store, TableVersion(own.schema), own.files
            )
        try:
            yield
        finally:
            for name in files:
                session.unmount(name)
                del tables[name]
            tables.update(in_use)
            for name in in_use:  # Views that are already mounted count on it.
                session.mount(name)

    def _row_wise(self, step: Step) -> "RowWiseRun":
        from headrace.runner.row_wise import RowWiseRun

        return RowWiseRun(step, self.session, self.outputs, self.functions, self.on_line)
