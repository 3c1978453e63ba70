"""Trying a task or an asset again."""

from headrace.sdk.retries import RetryPolicy

__all__ = ["RetryPolicy"]
