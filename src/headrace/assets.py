"""Python steps that make something outside the lake."""

from headrace.sdk.actions import asset
from headrace.sdk.contexts import AssetContext, SkipMode

__all__ = ["AssetContext", "SkipMode", "asset"]
