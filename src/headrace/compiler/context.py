"""The state that the compiler's passes share."""

import threading
from collections import defaultdict
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.batches import BatchRunner
from headrace.compiler.macros import MacroExpander
from headrace.compiler.query_cache import ParsedQuery, QueryCache
from headrace.core.errors import Place, Problem
from headrace.core.names import TableName
from headrace.core.secrets.digests import keyed_digest
from headrace.engine.databases import supply_in_background
from headrace.engine.session import Session
from headrace.lake.format.objects import Owner, TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import Routine
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Columns
from headrace.project.project import Project
from headrace.workers.pool import WorkerPool


class CompileContext:
    """The project, the lake's commit, a session of empty tables, and what is wrong so far."""

    def __init__(
        self,
        project: Project,
        snapshot: Snapshot | None,
        owner: Owner,
        before_loading: bool,
        query_cache: QueryCache,
        tracker: ReadTracker | None = None,
        may_outline: bool = False,
    ) -> None:
        self.query_cache = query_cache
        #: Whether a model may be read by its outline, as `confirm_outlines` is going to run.
        self.may_outline = may_outline
        #: The models' queries of which only an outline is parsed so far, by their text.
        self.outlined: dict[str, ParsedQuery] = {}
        #: Records the files that the passes read, for a caller that caches the result.
        self.tracker = tracker or ReadTracker()
        self.project, self.snapshot, self.owner = project, snapshot, owner
        self.config = project.config
        #: Whether loaders are about to run, so that their tables' columns may change.
        self.before_loading = before_loading
        #: Whether a loader, task, asset or check is at fault, and so missing from the graph.
        self.lacks_actions = False
        self.problems = list(project.problems)
        self.lacking: defaultdict[str, list[Problem]] = defaultdict(list)
        self.schemas: dict[TableName, Columns] = {}
        self.routines: dict[TableName, Routine] = {}
        #: The query cache's key for the parsing of some SQL.
        self.query_key = cache(lambda sql: digest(sql, self.settings_digest))
        #: A digest of what a name's readers bind against. It must have been settled.
        self.input_digest = cache(lambda t: digest(self.routines.get(t) or self.schemas.get(t)))
        self._held = ExitStack()
        has_seeds = any(node.kind == "seed" for node in project.nodes)
        scratch = Path(self._held.enter_context(TemporaryDirectory())) if has_seeds else None
        self.pool = self._held.enter_context(WorkerPool(self.config.timezone))
        self.templates = MacroExpander(project, self.pool, self.tracker)
        self._scratch, self._opening = scratch, threading.Lock()
        self._session: Session | None = None
        self.batches = BatchRunner()

    @property
    def session(self) -> Session:
        """Opened when first needed, which is never if the query cache has every answer."""
        with self._opening:
            if not self._session:
                self._session = Session(
                    None,
                    lambda name: self.routines.get(name) or self.schemas.get(name),
                    self.config.root,
                    self.config.timezone,
                    self._scratch,
                ).configured(self.config.duckdb)
                self._session.recycled().tune(enable_optimizer=False)
            return self._session

    @cached_property
    def functions(self) -> frozenset[TableName]:
        """The names of the functions that the project and the lake define."""
        entries = self.snapshot.entries() if self.snapshot else ()
        return frozenset([*self.routines, *(e.name for e in entries if e.name.is_function)])

    @cached_property
    def settings_digest(self) -> str:
        """A digest of the settings that change what a query means. Every cache key includes it.

        It is salted if SQL holds values from the environment, so that no key gives one away.
        """
        config, functions = self.config, sorted(f.key for f in self.functions)
        salt = keyed_digest("salt") if config.variables.from_environment else ""
        return digest(config.namespace, config.timezone, functions, salt, config.duckdb.digest)

    def add_function(self, name: TableName, routine: Routine) -> None:
        self.routines[name], self.schemas[name] = routine, routine.returns

    def fail(self, message: str, place: Place) -> None:
        self.problems.append(Problem(message, place))

    def in_lake(self, name: TableName) -> TableVersion | None:
        return self.snapshot.get(name) if self.snapshot else None

    def is_typed(self, name: TableName) -> bool:
        """Whether SQL can be bound against a table."""
        return name in self.schemas and all(column.type for column in self.schemas[name])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._session and failure:
            self._session.cancel()
        self.pool.cancel()
        self.batches.close()
        if self._session:
            supply_in_background(self._session.__exit__)  # It may have thousands of tables.
        self._held.close()
