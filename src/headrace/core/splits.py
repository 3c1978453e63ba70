"""How a model's work is spread over a cluster, as users see it."""

from typing import Literal

from msgspec import Struct

from headrace.core.errors import Place, counted

SplitWay = Literal["rows", "sums", "keys", "ranges", "batches", "none"]

_WORDS = {
    "rows": "by rows",
    "sums": "into partial sums",
    "keys": "by key, after an exchange",
    "ranges": "by ranges of a key",
    "batches": "into microbatches",
}


class Split(Struct, frozen=True):
    way: SplitWay
    #: The number of tasks in all. None in a plan.
    tasks: int | None = None
    #: If it is not split: the kind of reason for programs, in words, and the construct at fault.
    why: str | None = None
    reason: str | None = None
    place: Place | None = None

    @property
    def is_worth_saying(self) -> bool:
        return self.why not in ("small_inputs", "one_worker")

    def __str__(self) -> str:
        if self.way == "none":
            return f"on one node: {self.reason}" + (f" ({self.place})" if self.place else "")
        extent = f" ({counted(self.tasks, 'task')})" if self.tasks else ", if it is large"
        return f"split {_WORDS[self.way]}{extent}"
