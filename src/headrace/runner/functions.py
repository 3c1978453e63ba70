"""Calling a Python model or expectation in a worker, with its tables as Arrow files."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.graph.code import Input, PythonCode
from headrace.graph.errors import DataError, ModelError, Place
from headrace.graph.nodes import label
from headrace.lake.objects import ArrowTable
from headrace.planner.recipes import input_key
from headrace.project.loading import Project
from headrace.runner.outputs import Outputs
from headrace.tables.contracts import shape
from headrace.tables.filters import check_predicate
from headrace.workers.child.protocol import Job, Reply, TableArgument
from headrace.workers.environments import interpreter
from headrace.workers.pool import WorkerPool


class FailedAssertion(ModelError):
    """An `assert` in the function failed."""


class Functions:
    def __init__(
        self,
        project: Project,
        session: Session,
        outputs: Outputs,
        pool: WorkerPool,
        planned: Iterable[PythonCode],
    ) -> None:
        self._project, self._session, self._outputs, self._pool = project, session, outputs, pool
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._arguments: dict[str, TableArgument] = {}
        self._written: dict[str, Path] = {}
        self._uses: Counter[str] = Counter()
        for code in planned:
            self._uses.update(map(input_key, code.inputs))
            pool.warm(interpreter(code.environment))

    def call(
        self,
        code: PythonCode,
        on_line: Callable[[str], None],
        output: Path | None = None,
        columns: Iterable[str] = (),
    ) -> Reply:
        """Raises ModelError, at the user's line, if the function fails."""
        values = self._project.parameters
        try:
            job = Job(
                root=str(self._project.config.root),
                path=code.place.path,
                function=code.function,
                sources=code.sources,
                tables={each.argument: self._argument(each) for each in code.inputs},
                values={
                    use.argument: float(values[use.name])
                    if use.annotation == "float"
                    else values[use.name]
                    for use in code.parameters
                },
                output=str(output) if output else None,
                columns=list(columns),
                internet_access=code.internet_access,
            )
            reply = self._pool.run(interpreter(code.environment), job, on_line)
        finally:
            for each in code.inputs:
                self._release(input_key(each))
        if failure := reply["failure"]:
            place = Place(failure["path"], failure["line"]) if failure["path"] else code.place
            raise (FailedAssertion if failure["assertion"] else ModelError)(
                failure["message"], place=place
            )
        return reply

    def _argument(self, each: Input) -> TableArgument:
        """Written once for all the functions that take the same rows and columns."""
        key = input_key(each)
        with self._locks[key]:
            if key not in self._arguments:
                try:
                    self._arguments[key] = self._hand_over(each, key)
                except (DataError, QueryError) as error:
                    raise DataError(*error.at(each.place)) from error
            return self._arguments[key]

    def _hand_over(self, each: Input, key: str) -> TableArgument:
        from headrace.engine.arrow import write_file

        session, table = self._session, self._outputs.tables[each.table]
        fit = shape(label(each.table), table.columns, each.projection, refuse_nulls=True)
        if isinstance(table, ArrowTable) and not fit.select and not each.filter:
            path = session.lake.folder.path(table.path)
        else:
            if each.filter:
                check_predicate(session, session.mount(each.table), each.filter.text.text)
            sql = (
                session.open(each.filter.compiled)
                if each.filter
                else f"FROM {session.mount(each.table)}"
            )
            path = self._written[key] = session.scratch_path(".arrow")
            write_file(session, fit.of(sql), path)
        return TableArgument(path=str(path), date64=[c.name for c in fit.columns if c.date64])

    def _release(self, key: str) -> None:
        with self._locks[key]:
            self._uses[key] -= 1
            if not self._uses[key] and key in self._written:
                self._written.pop(key).unlink(missing_ok=True)
