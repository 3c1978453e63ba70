"""Spreading the compiler's work over threads: DuckDB parses and binds without holding the GIL.

Each statement has a fixed cost, so the work goes in batches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import TypeVar

from headrace.core.threads import BUSY_THREADS

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SIZE = 50


class BatchRunner:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(BUSY_THREADS)

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return self.map(lambda batch: list(map(function, batch)), list(items))

    def map(self, function: Callable[[list[T]], list[R]], items: list[T]) -> list[R]:
        """As `each`, for a function that takes several items at once and gives a list."""
        if len(items) < 2:
            return function(items) if items else []
        count = min(BUSY_THREADS * -(-len(items) // (BUSY_THREADS * _BATCH_SIZE)), len(items))
        batches = (
            items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)
        )
        return [result for batch in self._threads.map(function, batches) for result in batch]

    def in_order(
        self, function: Callable[[list[str]], list[R]], inputs: Mapping[str, Iterable[str]]
    ) -> Iterator[R]:
        """As `map` on the keys. Each waits until the caller has had the results of its inputs."""
        (sorter := TopologicalSorter(inputs)).prepare()
        ready: list[str] = []
        running: dict[Future[list[R]], list[str]] = {}
        while sorter.is_active():
            ready += sorter.get_ready()
            if len(ready) == 1 and not running:
                yield from function(ready)
                sorter.done(ready.pop())
                continue
            while ready and (idle := BUSY_THREADS - len(running)):
                size = min(-(-len(ready) // idle), _BATCH_SIZE)
                batch, ready[:size] = ready[:size], []
                running[self._threads.submit(function, batch)] = batch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield from future.result()
                sorter.done(*running.pop(future))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
