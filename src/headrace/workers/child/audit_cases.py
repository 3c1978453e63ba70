"""What an audit factory returned, as the options that a model's header would have."""

from typing import Any

from headrace.sdk.audits import AuditCase, MeasurementThresholdBound, ThresholdOperator
from headrace.workers.child.failures import BadResult

_PASSED_ON = ("name", "severity", "minimum_samples", "evidence_limit")


def as_options(cases: object) -> list[tuple[str, dict[str, Any]]]:
    """Each case's audit, and its options."""
    if not isinstance(cases, list | tuple) or not all(isinstance(c, AuditCase) for c in cases):
        raise BadResult("An audit factory returns a list of AuditCase.")
    return [(case.definition, _options(case)) for case in cases]


def _options(case: AuditCase) -> dict[str, Any]:
    options = {key: getattr(case, key) for key in _PASSED_ON if getattr(case, key) is not None}
    if case.thresholds:
        bounds = vars(case.thresholds).items()
        options["thresholds"] = {key: _bound(bound) for key, bound in bounds if bound}
    return {name: _argument(value) for name, value in case.arguments.items()} | options


def _argument(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_argument(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _bound(bound: MeasurementThresholdBound) -> dict[str, object]:
    kind = ThresholdOperator(bound.operator).value
    return {kind: [bound.lower, bound.upper] if kind == "outside" else bound.limit}
