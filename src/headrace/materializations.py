"""Custom materializations that write their own table."""

from headrace.sdk.adapter import ColumnInfo, FrameworkType, RelationInfo
from headrace.sdk.materializations import (
    AuditExecutionResult,
    AuditOutcome,
    MaterializationContext,
    MaterializationResult,
    SchemaChangeKind,
    SchemaFinding,
)

__all__ = [
    "AuditExecutionResult",
    "AuditOutcome",
    "ColumnInfo",
    "FrameworkType",
    "MaterializationContext",
    "MaterializationResult",
    "RelationInfo",
    "SchemaChangeKind",
    "SchemaFinding",
]
