"""Collecting a run's results, and telling a listener as they come."""

import threading

from msgspec.structs import replace

from headrace.graph.results import CheckResult, Event, Listener, NodeResult, Printed, Started
from headrace.planner.plan import Plan
from headrace.runner.secrets import masker


class Report:
    """All text passes through here, and loses any secret. The listener gets one event at a time."""

    def __init__(self, plan: Plan, listener: Listener) -> None:
        self.mask = masker(plan.project)
        self._listener = listener
        self._lock = threading.Lock()
        stopped = "the run stopped first"
        models = (step.node for step in plan.steps.values() if step.node.kind != "source")
        self.nodes = {node.id: NodeResult(node.id, "skipped", stopped) for node in models}
        self.checks = {s.check.id: CheckResult(s.check.id, "skipped", stopped) for s in plan.checks}

    def emit(self, event: Event) -> None:
        with self._lock:
            self._listener(event)

    def started(self, key: str) -> None:
        if key in self.nodes or key in self.checks:
            self.emit(Started(key))

    def printed(self, key: str, line: str) -> None:
        self.emit(Printed(key, self.mask(line)))

    def node(self, result: NodeResult) -> None:
        error = result.error and self.mask(result.error)
        self.nodes[result.id] = replace(result, seconds=round(result.seconds, 4), error=error)
        self.emit(self.nodes[result.id])

    def check(self, result: CheckResult) -> None:
        self.checks[result.id] = replace(
            result, message=result.message and self.mask(result.message)
        )
        self.emit(self.checks[result.id])

    def skipped(self, key: str, cause: str) -> None:
        if key in self.checks:
            self.check(CheckResult(key, "skipped", f"{cause} failed"))
        elif key in self.nodes:
            self.node(NodeResult(key, "skipped", f"{cause} failed"))

    @property
    def failures(self) -> list[str]:
        checks = (check.message for check in self.checks.values() if check.status == "failed")
        return [text for text in (*(node.error for node in self.nodes.values()), *checks) if text]

    @property
    def succeeded(self) -> bool:
        return all(node.status in ("built", "reused") for node in self.nodes.values()) and all(
            check.status in ("passed", "warned") for check in self.checks.values()
        )
