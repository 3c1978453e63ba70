"""The `ctx` and the result of a custom materialization that writes its own table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from headrace.sdk.adapter import ColumnInfo, RelationInfo
from headrace.sdk.connection import Ask
from headrace.sdk.contexts import RunContext


class AuditOutcome(str, Enum):  # noqa: UP042 (a worker may run Python 3.10)
    PASS = "pass"
    WARN = "warn"
    ERROR = "error"
    INSUFFICIENT = "insufficient"


class SchemaChangeKind(str, Enum):  # noqa: UP042
    COLUMN_ADDED = "column_added"
    COLUMN_REMOVED = "column_removed"
    COLUMN_TYPE_CHANGED = "column_type_changed"


@dataclass(frozen=True)
class AuditExecutionResult:
    audit_name: str
    attached_column_name: str | None
    severity: str
    outcome: AuditOutcome
    row_count: int
    #: What it found, with sample rows.
    message: str | None


@dataclass(frozen=True)
class SchemaFinding:
    """A column in which the model's query (expected) and its table (actual) differ."""

    kind: SchemaChangeKind
    column_name: str
    expected_type: str | None
    actual_type: str | None


@dataclass(frozen=True)
class MaterializationResult:
    relation: str
    failed: bool = False
    error: str | None = None
    #: Tables to drop, such as those for staging.
    cleanup_relations: Sequence[str] = ()
    #: Shown if it failed. The model's audits run on the whole table in any case.
    audit_results: Sequence[AuditExecutionResult] | None = None


class MaterializationContext(RunContext):
    def __init__(self, about: Mapping[str, Any], ask: Ask) -> None:
        super().__init__(about, ask)
        schema, name, self.destination = about["destination"]
        self.destination_database, self.destination_schema = None, schema
        self.destination_name, self.build_target = name, self.target or ""
        #: The model's query, with each `@@@placeholder` left in.
        self.sql: str = about["sql"]
        self.config: dict[str, Any] = about["config"]
        self.placeholders: dict[str, str] = about["placeholders"]
        self.unique_key = tuple(about["unique_key"])
        self.declared_columns = tuple(ColumnInfo(*each) for each in about["declared_columns"])
        self.is_full_refresh: bool = about["is_full_refresh"]
        self.query_changed: bool = about["query_changed"]
        kind = about["existing"]
        self.existing_relation = RelationInfo(None, schema, name, kind) if kind else None
        self.is_first_run = not kind
        self.on_progress = self.log
        self.schema_findings = tuple(
            SchemaFinding(_change(expected, actual), column, expected, actual)
            for column, expected, actual in about["differences"]
        )

    def qualify_in_destination_schema(self, name: str) -> str:
        return self.qualify_name(name)

    def run_audits(self, relation: str) -> tuple[AuditExecutionResult, ...]:
        """Run the model's audits on another table, such as one with the rows to be added."""
        return tuple(
            AuditExecutionResult(name, column, severity, AuditOutcome(outcome), rows, message)
            for name, column, severity, outcome, rows, message in self._ask("audits", relation)
        )


def _change(expected: str | None, actual: str | None) -> SchemaChangeKind:
    if expected and actual:
        return SchemaChangeKind.COLUMN_TYPE_CHANGED
    return SchemaChangeKind.COLUMN_ADDED if expected else SchemaChangeKind.COLUMN_REMOVED
