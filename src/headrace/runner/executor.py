"""The interface to where models and checks run, and its implementation for this machine."""

from collections.abc import Callable
from typing import Protocol

from headrace.increments.state import Baseline, Passed
from headrace.lake.format.objects import Result, TableVersion
from headrace.pipeline.checks import Check
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.planner.plan import Step
from headrace.runner.checks import Checker, Verdict
from headrace.runner.materialize import Materializer
from headrace.runner.materialized import Materialized


class NodeExecutor(Protocol):
    """It only reads and writes rows. `Steps` decides what is recorded, staged and reported."""

    def run(
        self, step: Step, on_line: Callable[[str], None], baseline: Baseline | None
    ) -> Materialized: ...

    def as_view(self, node: Node) -> Materialized: ...

    def accumulate(
        self, node: Node, new: Result, fingerprint: Fingerprint, on_line: Callable[[str], None]
    ) -> TableVersion: ...

    def verdict(
        self, check: Check, on_line: Callable[[str], None], passed: Passed | None = None
    ) -> Verdict: ...


class LocalExecutor:
    def __init__(self, materializer: Materializer, checker: Checker) -> None:
        self._materializer = materializer
        self.run, self.as_view = materializer.run, materializer.as_view
        self.verdict = checker.verdict

    def accumulate(
        self, node: Node, new: Result, fingerprint: Fingerprint, on_line: Callable[[str], None]
    ) -> TableVersion:
        return self._materializer.accumulate(node, new, fingerprint)
