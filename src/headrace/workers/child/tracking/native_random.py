"""Seeing calls for which a known library draws or reads the clock in its native code.

The text of a project shows these too, but not that of the packages which it calls.
"""

from types import FrameType
from typing import Any

from headrace.core.volatility import Cause
from headrace.workers.child.tracking.patching import before, once_imported


def watch(causes: set[Cause]) -> None:
    def sampled(_: FrameType, *arguments: object, seed: object = None, **__: object) -> None:
        is_seeded_shuffle = len(arguments) > 1 and arguments[1] is not None
        if seed is None and not is_seeded_shuffle:
            causes.add(Cause.UNSEEDED)

    def drawn(_: FrameType, *__: object, initializer: object = "system", **___: object) -> None:
        if initializer == "system":
            causes.add(Cause.UNSEEDED)

    def parsed(_: FrameType, arg: object = None, *__: object, **___: object) -> None:
        if isinstance(arg, str) and arg in ("now", "today"):
            causes.add(Cause.CLOCK)

    def in_polars(polars: Any) -> None:
        for owner in (polars.DataFrame, polars.Series, polars.Expr):
            before(owner, "sample", lambda at, *_, seed=None, **__: sampled(at, seed=seed))
        for owner in (polars.Series, polars.Expr):
            before(owner, "shuffle", sampled)

    once_imported(
        {
            "polars": in_polars,
            "pyarrow.compute": lambda compute: before(compute, "random", drawn),
            "pandas": lambda pandas: before(pandas, "to_datetime", parsed),
        }
    )
