"""Seeing a job use the clock, or randomness that no seed decides."""

import ctypes
import datetime
import gc
import os
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from headrace.core.volatility import Cause
from headrace.workers.child import libraries
from headrace.workers.child.tracking.patching import before


def watch_clock(causes: set[Cause]) -> None:
    def notice(caller: FrameType, *moment: object) -> None:
        # The standard library reads it for logs and time-outs.
        is_new = Cause.CLOCK not in causes and not libraries.is_standard(caller)
        if is_new and not libraries.is_bookkeeping(caller):
            causes.add(Cause.CLOCK)

    def notice_default(caller: FrameType, moment: object = None) -> None:
        if moment is None:
            notice(caller)

    for name in ("time", "time_ns"):  # `date.today` calls the first.
        before(time, name, notice)
    for name in ("localtime", "gmtime", "ctime"):
        before(time, name, notice_default)
    before(time, "strftime", lambda caller, _, moment=None: notice_default(caller, moment))

    def noticed(original: Any) -> Any:
        def method(cls: type, /, *arguments: object, **options: object) -> object:
            notice(sys._getframe(1))
            return original(cls, *arguments, **options)

        return classmethod(method)

    # A built-in class refuses `setattr`, and native code would not know a stand-in for it.
    [attributes] = gc.get_referents(vars(datetime.datetime))
    attributes.update({name: noticed(attributes[name]) for name in ("now", "utcnow")})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


class Randomness:
    """Made once, before any fork. `begin` and `was_used` enclose a job."""

    def __init__(self) -> None:
        self._is_used = False
        self._shared = [_SharedGenerator(random, random.getstate)]
        self._has_numpy = False
        self._entropy: set[object] = set()
        for owner, name in ((os, "urandom"), (random, "_urandom")):
            before(owner, name, self._drawn)
        before(random.Random, "seed", self._seeded)

    def watch_numpy(self) -> None:
        if self._has_numpy:
            return
        with suppress(ImportError):
            import numpy.random as shared  # type: ignore[import-not-found, unused-ignore]

            def state() -> object:
                found: Any = shared.get_state()
                return found[1].tobytes(), found[2:]

            self._has_numpy = True
            self._shared.append(_SharedGenerator(shared, state))
            vars(shared.bit_generator)["randbits"] = self._numpy_entropy

    def begin(self) -> None:
        for generator in self._shared:
            generator.begin()
        self._is_used = False
        self._entropy.clear()

    @property
    def was_used(self) -> bool:
        is_unwatched = not self._has_numpy and "numpy.random" in sys.modules
        is_drawn = self._is_used or bool(self._entropy) or is_unwatched
        return is_drawn or any(generator.was_used for generator in self._shared)

    def _drawn(self, caller: FrameType, *_: object) -> None:
        self._is_used = self._is_used or not libraries.is_bookkeeping(caller)

    def _seeded(self, caller: FrameType, _: object, a: object = None, version: int = 2) -> None:
        if a is None:
            self._drawn(caller)

    def _numpy_entropy(self, bits: int) -> int:
        """`RandomState(0)` draws entropy too, but drops it at once, which does not count."""
        with open("/dev/urandom", "rb", buffering=0) as source:
            value = int.from_bytes(source.read(bits // 8), "big")
        caller, pending, token = sys._getframe(1), self._entropy, object()
        if libraries.is_starting_up(caller):
            return value
        place, frame_at = (id(caller), caller.f_lasti), sys._getframe

        class Entropy(int):
            def __del__(self) -> None:
                if (frame := frame_at().f_back) and (id(frame), frame.f_lasti) == place:
                    pending.discard(token)

            def __reduce__(self) -> tuple[type, tuple[int]]:
                return int, (value,)

        pending.add(token)
        return Entropy(value)


class _SharedGenerator:
    """A module's own generator, which libraries draw from when they are given no seed."""

    def __init__(self, module: Any, state: Callable[[], object]) -> None:
        self._state, self._seed = state, module.seed
        self._unseeded: object = None
        self._was_used = False
        before(module, "seed", self._seeding)

    def begin(self) -> None:
        self._seed(int.from_bytes(os.urandom(4), "big"))  # Or all forks would draw the same.
        self._unseeded, self._was_used = self._state(), False

    @property
    def was_used(self) -> bool:
        return self._was_used or (self._unseeded is not None and self._state() != self._unseeded)

    def _seeding(self, _: FrameType, *arguments: object, **options: object) -> None:
        seed = next(iter((*arguments, *options.values())), None)
        self._was_used, self._unseeded = self.was_used or seed is None, None
