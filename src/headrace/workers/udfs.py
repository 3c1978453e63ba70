"""Running a project's Python function on the batches of a query."""

import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headrace.core.errors import ModelError
from headrace.core.volatility import Volatility
from headrace.pipeline.code import Routine
from headrace.pipeline.environment import Environment
from headrace.workers import environments
from headrace.workers.calls import call
from headrace.workers.child.protocol import Request, TableArgument
from headrace.workers.pool import WorkerPool


class UdfCaller:
    def __init__(self, pool: WorkerPool, root: Path, on_line: Callable[[str], None]) -> None:
        self._pool, self._root, self._on_line = pool, root, on_line
        self._ready: set[Environment] = set()
        self._lock = threading.Lock()
        #: Why the results of the calls so far cannot be reused.
        self.volatility: list[Volatility] = []

    def __call__(self, routine: Routine, batch: Any) -> Any:
        import pyarrow as pa

        script = routine.python
        assert script
        with self._lock:
            if script.environment and script.environment not in self._ready:
                environments.prepare({script.environment: script.place}, self._on_line)
                self._ready.add(script.environment)
        with TemporaryDirectory() as folder:
            given, output = f"{folder}/batch.arrow", f"{folder}/result.arrow"
            with pa.ipc.new_file(given, batch.schema) as file:
                file.write_table(batch)
            tables = {"batch": TableArgument(path=given, date64=[])}
            request = Request(
                kind="udf", tables=tables, output=output, vectorized=routine.vectorized
            )
            try:
                reply = call(self._pool, self._root, script, request, self._on_line)
            except ModelError as error:
                raise FunctionFailed(str(error)) from None
            self.volatility += (each for each in reply["volatility"] if each not in self.volatility)
            with pa.OSFile(output) as result:
                return pa.ipc.open_file(result).read_all().column(0)


class FunctionFailed(Exception):
    """DuckDB puts this name and the message into its own error."""
