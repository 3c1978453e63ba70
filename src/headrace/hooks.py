"""Python that runs before or after a model."""

from headrace.sdk.contexts import Ending as HookSkipResult
from headrace.sdk.contexts import SkipMode
from headrace.sdk.hooks import HookContext, hook

__all__ = ["HookContext", "HookSkipResult", "SkipMode", "hook"]
