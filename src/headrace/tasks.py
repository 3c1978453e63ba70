"""Python steps with effects."""

from headrace.sdk.actions import task
from headrace.sdk.contexts import SkipMode, TaskContext

__all__ = ["SkipMode", "TaskContext", "task"]
