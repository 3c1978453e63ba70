"""Audits, contracts, comparisons and freshness.

Users import the decorator for Python checks from here, so this file loads only the SDK.
"""

from headrace.sdk.actions import check
from headrace.sdk.contexts import CheckContext

__all__ = ["CheckContext", "check"]
