"""References to a project's SQL nodes."""

from headrace.sdk.references import SqlResourceRef

__all__ = ["SqlResourceRef"]
