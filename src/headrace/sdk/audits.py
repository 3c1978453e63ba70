"""What an audit factory is marked with, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class AuditSeverity(str, Enum):  # noqa: UP042 - users' environments may have Python 3.10.
    WARN = "warn"
    ERROR = "error"


class ThresholdOperator(str, Enum):  # noqa: UP042
    BELOW = "below"
    ABOVE = "above"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class MeasurementThresholdBound:
    operator: ThresholdOperator
    limit: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class MeasurementThresholds:
    warn: MeasurementThresholdBound | None = None
    error: MeasurementThresholdBound | None = None


@dataclass(frozen=True)
class AuditCase:
    """One use of the generic or built-in audit `definition`, as in a model's `audits`."""

    name: str
    definition: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    severity: AuditSeverity | None = None
    run_scope: str | None = None
    always_run: bool = False
    description: str | None = None
    thresholds: MeasurementThresholds | None = None
    minimum_samples: int | None = None
    evidence_limit: int | None = None
    meta: dict[str, object] | None = None


def audit_factory(function: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Mark a function that returns `AuditCase`s. A model names it in `audit_factories`."""
    return function or audit_factory


def below(limit: float) -> MeasurementThresholdBound:
    return MeasurementThresholdBound(ThresholdOperator.BELOW, limit)


def above(limit: float) -> MeasurementThresholdBound:
    return MeasurementThresholdBound(ThresholdOperator.ABOVE, limit)


def outside(*, lower: float, upper: float) -> MeasurementThresholdBound:
    """The ends are within the range."""
    return MeasurementThresholdBound(ThresholdOperator.OUTSIDE, None, lower, upper)
