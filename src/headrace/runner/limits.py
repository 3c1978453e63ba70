"""Holding a build to its project's limits on time and size."""

import time

from headrace.core.errors import Place, Problem, ProjectError, counted
from headrace.pipeline.checks import Test
from headrace.planner.plan import Plan
from headrace.runner.schedule import TimeLimit


def check_model_count(plan: Plan) -> None:
    limits = plan.project.config.limits
    count = sum(step.works for step in plan.steps.values() if step.node.kind == "model")
    if limits.max_models and count > limits.max_models:
        message = (
            f"This would build {counted(count, 'model')}, and max_models is {limits.max_models}."
        )
        raise ProjectError(f"{message} {limits.remediation or 'Select fewer.'}")


def build_deadline(plan: Plan, requested: float | None) -> float | None:
    """The earlier of the command's deadline and the target's, which counts from now."""
    seconds = plan.project.config.limits.build
    return min(filter(None, (requested, seconds and time.monotonic() + seconds)), default=None)


def time_limits(plan: Plan) -> dict[str, TimeLimit]:
    """Those of models and tests, by their ids."""
    nodes = (step.node for step in plan.steps.values())
    tests = (step.check for step in plan.checks if isinstance(step.check, Test))
    return {
        n.id: _limit(n.name, "max_duration", n.max_duration, n.place)
        for n in nodes
        if n.max_duration
    } | {t.id: _limit(t.name, "timeout", t.timeout, t.place) for t in tests if t.timeout}


def _limit(name: str, option: str, seconds: float, place: Place) -> TimeLimit:
    message = f"The run was stopped, as {name} was not done within its {option} of {seconds:g} s."
    return TimeLimit(seconds, Problem(message, place))
