"""What the steps of a run with statements need besides: the order of hooks, and time limits."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from headrace.core.errors import Cancelled
from headrace.planner.plan import Plan
from headrace.runner.limits import time_limits
from headrace.runner.schedule import Task, TaskOutcome, TimeLimit


def scheduled(plan: Plan, tasks: Mapping[str, Task], cancel: Callable[[], None]) -> dict[str, Task]:
    """The tasks, each after what its hooks read, and stopped by `cancel` at its time limit."""
    tasks = dict(tasks)
    for key in plan.graph.statements.keys() & tasks.keys():
        read = (plan.steps[t].node.id for t in plan.graph.statements[key].reads if t in plan.steps)
        tasks[key] = tasks[key]._replace(after=[*tasks[key].after, *read])
    for key, limit in time_limits(plan).items():
        tasks[key] = tasks[key]._replace(perform=partial(_timed, tasks[key], limit, cancel))
    return tasks


def _timed(task: Task, limit: TimeLimit, cancel: Callable[[], None]) -> TaskOutcome:
    """The scheduler cannot time a step, as it sees the whole run as one task."""
    overdue = threading.Event()

    def stop() -> None:
        overdue.set()
        cancel()

    timer = threading.Timer(min(limit.seconds, threading.TIMEOUT_MAX), stop)
    timer.start()
    try:
        return task.perform()
    finally:
        timer.cancel()
        if overdue.is_set():
            raise Cancelled(limit.problem)
