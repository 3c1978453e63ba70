"""Audit factories: Python functions that give a model many audits."""

from headrace.sdk.audits import (
    AuditCase,
    AuditSeverity,
    MeasurementThresholdBound,
    MeasurementThresholds,
    ThresholdOperator,
    above,
    audit_factory,
    below,
    outside,
)

__all__ = [
    "AuditCase",
    "AuditSeverity",
    "MeasurementThresholdBound",
    "MeasurementThresholds",
    "ThresholdOperator",
    "above",
    "audit_factory",
    "below",
    "outside",
]
