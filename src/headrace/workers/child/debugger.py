"""`breakpoint()` in a job, which has no terminal: pdb talks through the parent process."""

import io
import os
import sys
from collections.abc import Callable
from itertools import takewhile
from types import FrameType
from typing import Any

from headrace.workers.child.libraries import callers, package_of
from headrace.workers.child.protocol import DEBUGGER, Answer


class _Terminal(io.StringIO):
    def __init__(self, ask: Callable[[list[str]], Answer]) -> None:
        super().__init__()
        self._ask = ask
        self.is_gone = False

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        printed = self.getvalue()
        self.seek(0)
        self.truncate()
        command = self._ask([DEBUGGER, printed]).get("value")
        self.is_gone = command is None
        return f"{'continue' if command is None else command}\n"


class Debugger:
    def __init__(self, exchange: Callable[[object], Answer]) -> None:
        """Take over `breakpoint()`. pdb is imported only if that is called."""
        self._terminal = _Terminal(lambda asked: exchange({"ask": asked}))
        self._pdb: Any = None
        if os.environ.get("PYTHONBREAKPOINT") != "0":
            sys.breakpointhook = lambda *_, **__: self._stop(sys._getframe(1))

    def _stop(self, frame: FrameType) -> None:
        if not self._terminal.is_gone:
            self._pdb = self._pdb or _new_pdb(self._terminal)
            self._pdb.outermost = [frame, *takewhile(_is_users, callers(frame))][-1]
            self._pdb.set_trace(frame)

    def detach(self) -> None:
        """Stop stepping, as the user's function has returned."""
        if self._pdb:
            sys.settrace(None)


def _new_pdb(terminal: _Terminal) -> Any:
    import pdb

    class FunctionPdb(pdb.Pdb):
        #: The frame of the user's function. A step out of it goes on to the end of the job.
        outermost: FrameType

        def stop_here(self, frame: FrameType) -> bool:
            within = takewhile(_is_users, callers(frame))
            return super().stop_here(frame) and self.outermost in within

    return FunctionPdb(stdin=terminal, stdout=terminal, nosigint=True, readrc=False)


def _is_users(frame: FrameType) -> bool:
    return package_of(frame) != "headrace"
