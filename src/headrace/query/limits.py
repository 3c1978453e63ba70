"""What one client's queries may use."""

from msgspec import Struct


class QueryLimits(Struct, frozen=True):
    #: For each query.
    seconds: float = 300
    #: In bytes, for each session. What does not fit spills to disk, up to ten times as much.
    memory: int = 2 * 10**9
