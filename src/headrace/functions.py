"""Python functions that SQL can call."""

from headrace.sdk.decorators import udf

__all__ = ["udf"]
