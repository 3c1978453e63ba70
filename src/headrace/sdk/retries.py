"""Trying a function again after it raises."""

import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class RetryPolicy:
    """`max_attempts` includes the first. With `jitter`, a delay is cut by up to a half."""

    max_attempts: int = 3
    retry_on: type[BaseException] | Sequence[type[BaseException]] = Exception
    initial_delay_seconds: float = 1.0
    backoff_multiplier: float = 2.0
    max_delay_seconds: float = 30.0
    max_elapsed_seconds: float | None = None
    jitter: bool = True

    def __post_init__(self) -> None:
        delays = (self.initial_delay_seconds, self.backoff_multiplier, self.max_delay_seconds)
        if self.max_attempts < 1 or min(delays) < 0:
            raise ValueError("A RetryPolicy needs at least one attempt, and no negative delay.")

    def call(self, function: Callable[[], T]) -> T:
        """The last attempt's error is the one raised."""
        kinds = tuple(self.retry_on) if isinstance(self.retry_on, Sequence) else self.retry_on
        began, delay, attempts = time.monotonic(), self.initial_delay_seconds, count(1)
        while True:
            try:
                return function()
            except kinds as error:
                attempt, delay = next(attempts), min(delay, self.max_delay_seconds)
                pause = delay * random.uniform(0.5, 1) if self.jitter else delay
                limit = self.max_elapsed_seconds
                is_late = limit is not None and time.monotonic() + pause - began > limit
                if attempt >= self.max_attempts or is_late:
                    raise
                sys.stderr.write(f"Attempt {attempt} failed ({error!r}). Waiting {pause:.1f} s.\n")
            time.sleep(pause)
            delay *= self.backoff_multiplier
