"""What a command asks to be planned."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from headrace.model.updates import Bounds

Names = str | Sequence[str]


class Request(Struct, frozen=True):
    select: Names
    exclude: Names
    parameters: Mapping[str, object] | None
    namespace: str | None = None
    cache: bool = True
    adopt: Names = ()
    full_refresh: bool = False
    allow_snapshot_full_refresh: bool = False
    bounds: Bounds = Bounds()
    purpose: Literal["build", "audit", "test", "freshness", "check"] = "build"
    #: Whether loaders run. None leaves it to the project.
    load: bool | None = None
    #: Whether the tasks, assets and checks after the commit do.
    python: bool = True
    prune: bool = False
    reload: bool = False
    discard: Names = ()
    #: Whether the branch is a virtual environment, where tasks and assets run as on main.
    is_environment: bool = False
    #: The branch that decides which tasks and assets run. None runs them all.
    branch: str | None = None
