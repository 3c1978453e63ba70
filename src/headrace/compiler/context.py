"""What the passes share."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from headrace.compiler.macros import Templates
from headrace.engine.session import Session
from headrace.graph.code import Routine
from headrace.graph.errors import Place, Problem
from headrace.graph.names import TableName
from headrace.graph.schema import Columns
from headrace.lake.objects import Owner, TableVersion
from headrace.lake.snapshot import Snapshot
from headrace.project.loading import Project
from headrace.workers.pool import WorkerPool

T = TypeVar("T")
R = TypeVar("R")


class Context:
    """The project, the lake's commit, a session of empty tables, and what is wrong so far."""

    def __init__(
        self, project: Project, snapshot: Snapshot | None, owner: Owner, before_loading: bool
    ) -> None:
        self.project, self.snapshot, self.owner = project, snapshot, owner
        self.config = project.config
        #: Whether loaders are about to run, so that their tables' columns may change.
        self.before_loading = before_loading
        self.problems = list(project.problems)
        self.lacking: defaultdict[str, list[Problem]] = defaultdict(list)
        self.schemas: dict[TableName, Columns] = {}
        self.routines: dict[TableName, Routine] = {}
        self._held = ExitStack()
        has_seeds = any(node.kind == "seed" for node in project.nodes)
        scratch = Path(self._held.enter_context(TemporaryDirectory())) if has_seeds else None
        self.pool = self._held.enter_context(WorkerPool(self.config.timezone))
        self.templates = Templates(project, self.pool)
        self.session = Session(
            None,
            lambda name: self.routines.get(name) or self.schemas.get(name),
            self.config.root,
            self.config.timezone,
            scratch,
        )
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))

    def add_function(self, name: TableName, routine: Routine) -> None:
        self.routines[name], self.schemas[name] = routine, routine.returns

    def is_function(self, name: TableName) -> bool:
        return name in self.routines or bool(self.snapshot and self.snapshot.entry(name))

    def fail(self, message: str, place: Place) -> None:
        self.problems.append(Problem(message, place))

    def in_lake(self, name: TableName) -> TableVersion | None:
        return self.snapshot.get(name) if self.snapshot else None

    def is_typed(self, name: TableName) -> bool:
        """Whether SQL can be bound against a table."""
        return name in self.schemas and all(column.type for column in self.schemas[name])

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map on several threads: DuckDB parses and binds without holding the GIL."""
        return list(self._threads.map(function, items))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.cancel()
        self.pool.cancel()
        self._threads.shutdown(cancel_futures=True)
        self.session.__exit__()
        self._held.close()
