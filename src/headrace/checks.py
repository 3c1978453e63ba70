"""Python checks on tasks and assets."""

from headrace.sdk.actions import check
from headrace.sdk.contexts import CheckContext

__all__ = ["CheckContext", "check"]
