"""Collecting a run's results, and telling a listener as they come."""

import os
import threading
import traceback
from typing import Any

from msgspec.structs import replace

from headrace.core.discards import DiscardRefusal
from headrace.core.errors import HeadraceError, Place, Problem
from headrace.core.results import (
    CheckResult,
    Event,
    Listener,
    NodeResult,
    Printed,
    RunResult,
    Started,
)
from headrace.core.secrets.masking import Mask, in_all_text
from headrace.planner.plan import Plan
from headrace.project.settings.secrets import masker


class Report:
    """Secrets are masked in all text here. A listener gets one event at a time."""

    def __init__(
        self,
        plan: Plan,
        *listeners: Listener,
        saved: RunResult | None = None,
        mask: Mask | None = None,
    ) -> None:
        """`saved` has the models and checks that a narrowed plan lacks."""
        self.mask = mask or masker(plan.project)
        self._listeners = listeners
        self._lock = threading.Lock()
        stopped = "the run stopped first"
        models = (step.node for step in plan.steps.values() if step.node.kind != "source")
        nodes = [node.id for node in (saved.nodes if saved else models)]
        checks = [c.id for c in (saved.checks if saved else (step.check for step in plan.checks))]
        self.nodes = {key: NodeResult(key, "skipped", stopped) for key in nodes}
        self.checks = {key: CheckResult(key, "skipped", stopped) for key in checks}
        for action in plan.actions:
            if action.kind == "check":
                self.checks[action.id] = CheckResult(action.id, "skipped", stopped)
            else:
                self.nodes[action.id] = NodeResult(action.id, "skipped", stopped)
        #: The ids that may be skipped without failing the run.
        self.optional = {action.id for action in plan.actions}

    def masked(self, value: Any) -> Any:
        return in_all_text(self.mask, value)

    def emit(self, event: Event) -> None:
        with self._lock:
            for listener in self._listeners:
                listener(event)

    def started(self, key: str) -> None:
        if key in self.nodes or key in self.checks:
            self.emit(Started(key))

    def printed(self, key: str, line: str) -> None:
        self.emit(Printed(key, self.mask(line)))

    def node(self, result: NodeResult) -> None:
        error = result.error and self.mask(result.error)
        self.nodes[result.id] = replace(
            result, seconds=round(result.seconds, 4), error=error, reason=self.mask(result.reason)
        )
        self.emit(self.nodes[result.id])

    def check(self, result: CheckResult) -> None:
        message = result.message and self.mask(result.message)
        rows = result.rows.shown(self.mask) if result.rows else None
        self.checks[result.id] = replace(result, message=message, rows=rows)
        self.emit(self.checks[result.id])

    def repeat(self, saved: RunResult, besides: Plan) -> None:
        """Give the saved results of all that a narrowed plan lacks."""
        planned = besides.ids
        for node in saved.nodes:
            if node.id not in planned:
                self.node(node)
        for check in saved.checks:
            if check.id not in planned:
                self.check(check)

    def skipped(self, key: str, cause: str, how: str = "failed") -> None:
        if key in self.checks:
            self.check(CheckResult(key, "skipped", f"{cause} {how}"))
        elif key in self.nodes:
            self.node(NodeResult(key, "skipped", f"{cause} {how}"))

    @property
    def failures(self) -> list[str]:
        checks = (check.message for check in self.checks.values() if check.status == "failed")
        return [text for text in (*(node.error for node in self.nodes.values()), *checks) if text]

    @property
    def succeeded(self) -> bool:
        results: list[NodeResult | CheckResult] = [*self.nodes.values(), *self.checks.values()]
        return not any(
            r.status == "failed" or (r.status == "skipped" and r.id not in self.optional)
            for r in results
        )


def explained(error: Exception, name: str, place: Place) -> str:
    """A node's error message. Even a bug in Headrace only fails the node, so the run ends cleanly.

    Refusals to lose rows are left out: the run reports those together, with one way to confirm.
    """
    problems = (p for p in problems_in(error) if not isinstance(p, DiscardRefusal))
    return "\n".join(f"{p.place or place}: {name} failed: {p.message}" for p in problems)


def problems_in(error: Exception) -> tuple[Problem, ...]:
    if isinstance(error, HeadraceError):
        return error.problems
    trace = (
        "" if isinstance(error, OSError) else f" Headrace itself is at fault ({_origin(error)})."
    )
    return (Problem(f"{type(error).__name__}: {error}.{trace}"),)


def _origin(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{os.path.basename(frame.filename)}:{frame.lineno}"
