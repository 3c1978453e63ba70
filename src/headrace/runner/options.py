"""How a run is to go."""

import os
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, field

from headrace.model.updates import Bounds

Executor = Literal["local", "ray"]


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


class RunOptions(Struct, frozen=True):
    branch: str = ""
    dry_run: bool = False
    strict: bool = True
    prune: bool = False
    memory_limit: str | None = None
    executor: Executor = "local"
    previews: bool = False
    #: What loaders are told.
    reload: bool = False
    bounds: Bounds = Bounds()
    #: When to give up, by `time.monotonic`.
    deadline: float | None = None
    command: str = "build"
    run_id: str = field(default_factory=_new_run_id)
