"""Running tasks on threads, each as soon as those that it depends on have succeeded."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from enum import Enum
from functools import partial
from graphlib import TopologicalSorter
from typing import NamedTuple

from headrace.core.errors import Cancelled, Problem
from headrace.core.signals import uninterrupted

TIME_LIMIT = "The run was stopped at its time limit."


class TaskOutcome(Enum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    #: Failed, and the whole run stops.
    HALTED = "halted"


class Task(NamedTuple):
    after: Collection[str]
    perform: Callable[[], TaskOutcome]
    #: Called instead of `perform` if an earlier task failed, with that task's id.
    skip: Callable[[str], None]
    #: Whether it is too brief to be worth a thread.
    instant: bool


class TimeLimit(NamedTuple):
    """If a task runs for longer than this, all stop with that problem."""

    seconds: float
    problem: Problem


def run_tasks(
    tasks: Mapping[str, Task],
    concurrency: int,
    cancel: Callable[[], None],
    deadline: float | None = None,
    limits: Mapping[str, TimeLimit] | None = None,
) -> None:
    """A failure skips only what comes after it. However this ends, no task is still running."""
    sorter = TopologicalSorter({key: task.after for key, task in tasks.items()})
    sorter.prepare()
    causes: dict[str, str] = {}
    running: dict[Future[TaskOutcome], str] = {}
    finished: queue.SimpleQueue[Future[TaskOutcome]] = queue.SimpleQueue()
    threads = ThreadPoolExecutor(concurrency)

    def settle(key: str, outcome: TaskOutcome) -> None:
        if outcome is not TaskOutcome.SUCCEEDED:
            causes.setdefault(key, key)
        sorter.done(key)

    try:
        while sorter.is_active():
            for key in (ready := sorter.get_ready()):
                task = tasks[key]
                if cause := next((causes[other] for other in task.after if other in causes), None):
                    causes[key] = cause
                    task.skip(cause)
                    settle(key, TaskOutcome.FAILED)
                elif task.instant:
                    settle(key, task.perform())
                else:
                    limit = limits.get(key) if limits else None
                    work = partial(_within, limit, task, finished) if limit else task.perform
                    running[future := threads.submit(work)] = key
                    future.add_done_callback(finished.put)
            if not ready:
                outcome = (future := _next(finished, deadline)).result()
                settle(running.pop(future), outcome)
                if outcome is TaskOutcome.HALTED:
                    return
    finally:
        with uninterrupted():
            threads.shutdown(wait=False, cancel_futures=True)
            # A task may be between two statements when it is interrupted, so keep at it.
            while active := [future for future in running if not future.done()]:
                cancel()
                wait(active, timeout=0.05)
            threads.shutdown()


def _within(
    limit: TimeLimit, task: Task, finished: "queue.SimpleQueue[Future[TaskOutcome]]"
) -> TaskOutcome:
    """Perform a task. When its time is up, the scheduler finds an error among the results."""
    overdue = Future[TaskOutcome]()
    overdue.set_exception(Cancelled(limit.problem))
    timer = threading.Timer(min(limit.seconds, threading.TIMEOUT_MAX), finished.put, [overdue])
    timer.start()
    try:
        return task.perform()
    finally:
        timer.cancel()


def _next(
    finished: "queue.SimpleQueue[Future[TaskOutcome]]", deadline: float | None
) -> Future[TaskOutcome]:
    try:
        return finished.get(timeout=deadline and max(deadline - time.monotonic(), 0))
    except queue.Empty:
        raise Cancelled(TIME_LIMIT) from None
