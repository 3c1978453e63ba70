"""A Ray worker's side of a run: a session and warm Python workers, which last from job to job."""

import os
import pickle
import queue
import socket
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from headrace.core.addresses import user_cache
from headrace.core.errors import ClusterError, ModelError, Problem, listed
from headrace.core.names import literal
from headrace.core.secrets import credentials
from headrace.core.volatility import Cause, Volatility
from headrace.engine.session import Session
from headrace.lake.catalog.sqlite import SqliteCatalog
from headrace.lake.format.objects import Manifest, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.storage.location import guarded, unguarded
from headrace.lake.storage.locks import held_folder
from headrace.pipeline.code import PythonCode
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.secret_variables import token_masker
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.runner.ray import jobs, shipping
from headrace.runner.ray.operations import Operations
from headrace.runner.report import problems_in
from headrace.workers import environments
from headrace.workers.calls import FailedAssertion
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller

_OnLine = Callable[[str], None]
#: Gives the packed folder, or None if the driver has not sent it.
_GetProject = Callable[[], shipping.ProjectArchive | None]

#: Removes a folder once its standard input closes, as it does when this process ends.
_CLEANUP = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$0") >/dev/null 2>&1 &'

# Ray gives each run its own worker processes, and each of those one task at a time.
_sessions: dict[str, "_WorkerSession"] = {}
_packages, _installed = cache(environments.packages), cache(environments.installed)
#: One thread does all jobs, as a session has a cursor for each thread.
_thread = ThreadPoolExecutor(1)


def serve(job: bytes, get_project: _GetProject) -> Iterator[tuple[str, Any]]:
    """What a job prints, as it comes, and then its reply. Nothing is left for Ray to log."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    reply = _thread.submit(_answer, pickle.loads(job), get_project, lines.put)
    reply.add_done_callback(lambda _: lines.put(None))
    waiting: list[str | None] = []
    while None not in waiting:
        waiting = [lines.get(), *(lines.get() for _ in range(lines.qsize()))]
        if printed := [line for line in waiting if line is not None]:
            yield "lines", list(map(token_masker(()), printed))
    yield "reply", pickle.dumps(reply.result())


def _answer(job: jobs.RayJob, get_project: _GetProject, on_line: _OnLine) -> jobs.Reply:
    try:
        if job.settings.run_id not in _sessions:
            _sessions[job.settings.run_id] = _WorkerSession(job.settings)
        return _sessions[job.settings.run_id].perform(job, get_project, on_line)
    except Exception as error:
        kind = type(error) if isinstance(error, FailedAssertion | ClusterError) else ModelError
        # The driver hides its own secrets, but does not know this machine's credentials.
        mask = token_masker(())
        return jobs.JobFailure(
            kind, tuple(replace(p, message=mask(p.message)) for p in problems_in(error))
        )


class _NodeLake(Lake):
    """The lake's files, with a catalog that knows only what jobs have brought."""

    def __init__(self, settings: jobs.RunSettings, local: Path) -> None:
        location, catalog = settings.location, settings.catalog
        storage = (
            guarded(location, lambda: catalog, local)
            if catalog
            else unguarded(location, local=local)
        )
        super().__init__(SqliteCatalog.create(local / "catalog", mode="memory"), local, storage)
        self.folders: dict[str, Path] = {}

    def project_folder(self, reference: str) -> Path:
        return self.folders[reference]


class _WorkerSession:
    def __init__(self, settings: jobs.RunSettings) -> None:
        if settings.lake_marker and not settings.lake_marker.exists():
            raise ClusterError(
                f"The Ray node {socket.gethostname()} cannot see the lake's folder, "
                f"{settings.location.data}. Mount it there at that path, or move the data "
                "to S3 with "
                "`headrace lake copy`."
            )
        credentials.hide(filter(None, [os.environ.get("RAY_AUTH_TOKEN")]))
        # Ray ends its workers without notice, so this is never closed.
        self._stack = stack = ExitStack()
        home = user_cache() / "cluster"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = stack.enter_context(held_folder(home / os.urandom(8).hex()))
        cleanup = ["sh", "-c", _CLEANUP, str(folder)]
        stack.enter_context(
            subprocess.Popen(cleanup, stdin=subprocess.PIPE, start_new_session=True)
        )
        self._settings = settings
        self._has_project = bool(settings.root_marker and settings.root_marker.exists())
        self._root = settings.root if self._has_project else folder / "project"
        self._incomplete: str | None = None
        self._lake = stack.enter_context(_NodeLake(settings, folder))
        self._pool = stack.enter_context(WorkerPool(settings.timezone))
        self._outputs = Outputs({})
        self._on_line: _OnLine = lambda _: None
        self._udfs = UdfCaller(self._pool, self._root, lambda line: self._on_line(line))
        self._session = stack.enter_context(
            Session(
                self._lake,
                self._outputs.tables.get,
                self._root,
                settings.timezone,
                stack.enter_context(self._lake.storage.scratch()),
                settings.memory_limit,
                self._udfs,
            )
        )
        self._session.configured(settings.duckdb)
        self._listed = cache(partial(shipping.listed_here, settings.root, self._root))
        self._batched: dict[str, PythonCaller] = {}

    def perform(self, job: jobs.RayJob, get_project: _GetProject, on_line: _OnLine) -> jobs.Reply:
        inputs, lake, self._on_line = job.inputs, self._lake, on_line
        if inputs.needs_project and not self._has_project:
            if (packed := get_project()) is None:
                return jobs.ProjectMissing()
            shipping.unpack(packed, self._root)
            self._has_project, self._incomplete = True, packed.incomplete
        self._require_whole_project(inputs.reads_any_file)
        files = list(map(self._listed, inputs.files))
        if inputs.installed:
            _check_packages(inputs.installed)
        environments.prepare({e: at for e, (at, _) in inputs.environments.items()}, on_line)
        known = {lake.store.add(manifest) for manifest in job.manifests}
        lake.folders |= {name: self._here(folder) for name, folder in inputs.folders.items()}
        self._outputs.tables.update(inputs.tables)
        self._outputs.standing, self._outputs.queries = inputs.standing, inputs.queries
        self._pool.observations.take()  # What a job that failed has read is not this one's.

        try:
            with self._keeping_to(job.share):
                functions = self._functions(job.operation, inputs)
                work = Operations(self._session, self._outputs, functions, on_line)
                value, new = work.perform(job), []
        except ModelError as error:
            if not self._incomplete:
                raise
            hint = Problem(
                f"If it read one of the project's files, that was empty. {self._incomplete}"
            )
            raise type(error)(*error.problems, hint) from error
        seen = (*getattr(value, "volatility", ()), *self._udfs.volatility)
        observed = self._pool.observations.take()
        has_read = any(map(shipping.has_read_files, observed.values()))
        self._require_whole_project(has_read or shipping.may_read_files(seen))
        for table in jobs.tables_in(value):
            lake.share(table)
            if isinstance(table, TableVersion):
                new += [each.id for each in table.all_manifests if each.id not in known]
        others = [
            _packages(environment)
            for environment, (_, planned) in inputs.environments.items()
            if planned not in (None, _packages(environment))
        ]
        return jobs.JobResult(
            value,
            lake.store.get_all(new, Manifest),
            (
                *self._udfs.volatility,
                *(
                    Volatility(Cause.CHANGED_WHILE_READ, f.pattern)
                    for f in files
                    if f.has_changed()
                ),
            ),
            digest(sorted(map(str, others))) if others else None,
            observed,
        )

    @contextmanager
    def _keeping_to(self, share: jobs.NodeShare | None) -> Iterator[None]:
        """DuckDB would take the whole node. What the project sets itself stays."""
        limits: dict[str, int | str] = {"threads": share.threads} if share else {}
        if share and share.memory:
            limits["memory_limit"] = f"{share.memory}B"
        own = {name: v for name, v in limits.items() if not self._settings.duckdb.get(name)}
        for name, value in own.items():
            self._session.alter(f"SET GLOBAL {name} = {literal(value)}")
        try:
            yield
        finally:
            for name in own:
                self._session.alter(f"RESET GLOBAL {name}")

    def _functions(self, operation: jobs.Operation, inputs: jobs.Inputs) -> PythonCaller:
        """A model's batches share one, so an input that all read whole is written once."""
        code: object = None
        if isinstance(operation, jobs.RunCheck):
            code = operation.check.code
        elif isinstance(operation, jobs.Materialize | jobs.MaterializeBatch | jobs.CallRowWise):
            code = operation.step.node.code
        planned = [code] if isinstance(code, PythonCode) else []
        functions = PythonCaller(
            inputs.parameters, self._session, self._outputs, self._pool, planned
        )
        if isinstance(operation, jobs.MaterializeBatch):
            return self._batched.setdefault(operation.step.node.id, functions)
        return functions

    def _require_whole_project(self, is_needed: bool) -> None:
        if is_needed and self._incomplete:
            raise ModelError(f"Its Python may read files. {self._incomplete}")

    def _here(self, folder: Path) -> Path:
        return self._root if folder == self._settings.root else folder


def _check_packages(planned: frozenset[str]) -> None:
    if differing := sorted(planned ^ _installed()):
        raise ModelError(
            f"It runs in Headrace's own environment, which differs on the Ray node "
            f"{socket.gethostname()}: only one side has {listed(differing, 6)}. Install the same "
            "packages on both, or declare its environment."
        )
