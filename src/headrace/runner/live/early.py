"""Running first, as planned and on all threads, whatever follows no deferred code and no hook."""

from collections.abc import Callable, Mapping
from functools import partial
from graphlib import TopologicalSorter

from headrace.pipeline.checks import Check
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.planner.plan import Plan
from headrace.runner.schedule import Task, TaskOutcome, run_tasks


def run_early(
    plan: Plan, tasks: Mapping[str, Task], threads: int, cancel: Callable[[], None]
) -> dict[str, TaskOutcome]:
    """The outcomes of the tasks that ran. Those that were skipped are left to be reported later."""
    late = {step.check.id for step in plan.checks if _is_deferred(step.check)}
    for step in plan.steps.values():  # A late step may need a source that the plan left out.
        is_spared = step.node.writing is Materialization.NONE and not step.runs
        if is_spared or _is_deferred(step.node) or step.node.id in plan.graph.statements:
            late.add(step.node.id)
    for key in TopologicalSorter({key: task.after for key, task in tasks.items()}).static_order():
        if not late.isdisjoint(tasks[key].after):
            late.add(key)
    outcomes = {}

    def perform(key: str) -> TaskOutcome:
        outcomes[key] = tasks[key].perform()
        return outcomes[key]

    early = {
        key: task._replace(perform=partial(perform, key), skip=lambda _: None)
        for key, task in tasks.items()
        if key not in late
    }
    run_tasks(early, threads, cancel)
    return outcomes


def _is_deferred(reader: Node | Check) -> bool:
    return isinstance(getattr(reader, "code", None), DeferredCode)
