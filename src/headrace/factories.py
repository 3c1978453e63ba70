"""Functions that make tasks, assets, loaders and checks."""

from headrace.sdk.actions import factory

__all__ = ["factory"]
