"""The models that hooks have skipped, and all that follows them. A skip fails no run."""

from collections.abc import Collection

from headrace.core.results import NodeResult
from headrace.runner.report import Report


class Skips:
    def __init__(self, report: Report) -> None:
        self._report = report
        #: For each step that did not run, the model whose hook is the cause.
        self._left_out: dict[str, str] = {}
        #: The models that were built, and so are audited, but whose readers do not run.
        self._last: dict[str, str] = {}

    def before(self, model: str, reason: str) -> None:
        self._left_out[model] = model
        self._report.optional.add(model)
        self._report.node(NodeResult(model, "skipped", reason))

    def after(self, model: str, reason: str) -> None:
        self._last[model] = model
        self._report.printed(model, f"Its readers are skipped: {reason}")

    def holds_back(self, step: str, after: Collection[str]) -> bool:
        """Whether a step is skipped for one of those that it comes after. If so, it is reported."""
        causes = self._left_out if step in self._report.checks else self._left_out | self._last
        if cause := next((causes[key] for key in after if key in causes), None):
            self._left_out[step] = cause
            self._report.optional.add(step)
            self._report.skipped(step, f"a hook of {cause}", "said so")
        return bool(cause)
