"""Python steps that bring rows into a source."""

from headrace.sdk.actions import loader
from headrace.sdk.contexts import LoaderContext, SkipMode

__all__ = ["LoaderContext", "SkipMode", "loader"]
