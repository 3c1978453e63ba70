"""The jobs that one node or check takes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.runner.ray import jobs
from headrace.runner.ray.cluster import Cluster

_Table = TableVersion | ArrowTable


class JobGroup:
    """Gives each job's value, and keeps what else the replies tell."""

    def __init__(
        self, cluster: Cluster, inputs: jobs.Inputs, on_line: Callable[[str], None]
    ) -> None:
        self.cluster, self.inputs, self.on_line = cluster, inputs, on_line
        self.replies: list[jobs.JobResult] = []

    def perform(
        self,
        operation: jobs.Operation,
        more: Iterable[_Table] = (),
        inputs: jobs.Inputs | None = None,
    ) -> Any:
        reply = self.cluster.perform(operation, inputs or self.inputs, self.on_line, more)
        self.replies.append(reply)
        return reply.value

    def perform_all(
        self, work: Sequence[tuple[jobs.Operation, jobs.Inputs]], more: Sequence[_Table] = ()
    ) -> Iterator[Any]:
        """As `Cluster.perform_all`."""
        for reply in self.cluster.perform_all(work, self.on_line, more):
            self.replies.append(reply)
            yield reply.value
