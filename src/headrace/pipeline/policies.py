"""The choices that a project makes for all of its nodes, and that a node may make for itself."""

from enum import StrEnum
from typing import Literal

Severity = Literal["error", "warn"]
RefreshPolicy = Literal["deny", "require_confirmation", "allow"]


class Materialization(StrEnum):
    """How a node is materialized in the lake. NONE is an ephemeral model."""

    NONE = "none"
    VIEW = "view"
    TABLE = "table"
    APPEND = "append"
    OVERWRITE = "overwrite_partitions"
    #: As the node's `update` says.
    UPDATE = "update"

    @property
    def holds_rows(self) -> bool:
        return self not in (Materialization.NONE, Materialization.VIEW)

    @property
    def accumulates(self) -> bool:
        return self in (Materialization.APPEND, Materialization.OVERWRITE)
