"""Warm worker processes, and the parent's side of a job."""

import json
import os
import re
import selectors
import signal
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import headrace
from headrace.core.errors import Cancelled, ModelError
from headrace.core.results import Listener, Paused
from headrace.core.volatility import Cause
from headrace.workers.child.protocol import DEBUGGER, Answer, Job, Reply
from headrace.workers.environments import child_environment
from headrace.workers.reads import Observations

#: Loads this package by its path, without putting its neighbours in another environment's reach.
_BOOTSTRAP = """
import importlib.util, sys
sys.path[:] = [entry for entry in sys.path if entry]
spec = importlib.util.spec_from_file_location("headrace", sys.argv.pop())
sys.modules["headrace"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["headrace"])
from headrace.workers.child.main import main
main()
"""
_LINE_END = re.compile(rb"\r\n|[\r\n]")
_POLL_SECONDS = 0.5


#: Answers a question that a job asks while it runs.
OnAsk = Callable[[list[Any]], Answer]


class _Worker:
    def __init__(self, python: Path, timezone: str, warm: bool) -> None:
        settings = {"TZ": timezone, "PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8:replace"}
        # Or macOS ends a forked job at its first use of a system framework.
        settings["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] = "YES"
        start = "warm" if warm else "cold"
        lifeline, self._lifeline = os.pipe()
        # In a session of its own, it misses the terminal's Ctrl-C and ends with all it started.
        self._process = subprocess.Popen(
            [python, "-u", "-c", _BOOTSTRAP, start, str(lifeline), headrace.__file__],
            pass_fds=[lifeline],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=child_environment() | settings,
            start_new_session=True,
        )
        os.close(lifeline)
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        self._requests, self._replies, self._output = process.stdin, process.stdout, process.stderr
        os.set_blocking(self._output.fileno(), False)
        self._unfinished_line = bytearray()

    def run(self, job: Job, on_line: Callable[[str], None], on_ask: OnAsk) -> Reply:
        self._send(job)
        while (reply := self._await_reply(on_line)).startswith(b'{"ask"'):
            while self._forward(on_line):  # What it printed comes before its question.
                pass
            self._send(on_ask(json.loads(reply)["ask"]))
        while self._forward(on_line):
            pass
        if self._unfinished_line:
            on_line(self._unfinished_line.decode(errors="replace"))
            self._unfinished_line.clear()
        if not reply:
            self.kill()
            raise ModelError(_death(self._process.wait()))
        answer: Reply = json.loads(reply)
        return answer

    def _send(self, message: Job | Answer) -> None:
        with suppress(BrokenPipeError):
            self._requests.write(json.dumps(message, default=str).encode() + b"\n")
            self._requests.flush()

    def _await_reply(self, on_line: Callable[[str], None]) -> bytes:
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            selector.register(self._output, selectors.EVENT_READ)
            # A process that the worker forked may keep the pipes open after the worker's death.
            while self._process.poll() is None:
                for key, _ in selector.select(_POLL_SECONDS):
                    if key.fileobj is self._replies:
                        return self._replies.readline()
                    if not self._forward(on_line):
                        selector.unregister(self._output)
        return b""

    def _forward(self, on_line: Callable[[str], None]) -> bool:
        """Pass on the whole lines that wait. False if nothing did."""
        try:
            chunk = os.read(self._output.fileno(), 2**16)
        except BlockingIOError:
            return False
        *lines, rest = _LINE_END.split(chunk)
        for line in lines:
            on_line((self._unfinished_line + line).decode(errors="replace"))
            self._unfinished_line.clear()
        self._unfinished_line += rest
        return bool(chunk)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        os.close(self._lifeline)
        for pipe in (self._requests, self._replies, self._output):
            with suppress(BrokenPipeError):
                pipe.close()


def _death(code: int) -> str:
    if code >= 0:
        return f"Its process exited with code {code} before it returned."
    cause = " The machine may be out of memory." if -code == signal.SIGKILL else ""
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"Its process was killed by {name} before it returned.{cause}"


class WorkerPool:
    """Starts a worker when none of the right interpreter is idle. Closing ends them all."""

    def __init__(self, timezone: str, listener: Listener = lambda _: None) -> None:
        """`listener` is asked for commands when a job stops at a breakpoint."""
        self._timezone, self._listener = timezone, listener
        #: Held by the job that is being debugged, so that two never share the prompt.
        self._debugging = threading.Lock()
        self._command: Future[str] = Future()
        self._idle: defaultdict[Path, list[_Worker]] = defaultdict(list)
        self._all: set[_Worker] = set()
        self._lock = threading.Lock()
        self._cancelled = False
        self.observations = Observations()

    def warm(self, python: Path) -> None:
        """Start a worker now, so that it is ready by the time it is needed."""
        self._idle[python].append(self._take(python, warm=True))

    def run(
        self, python: Path, job: Job, on_line: Callable[[str], None], on_ask: OnAsk | None = None
    ) -> Reply:
        worker, turn, has_stopped = self._take(python), ExitStack(), False

        def answer(asked: list[Any]) -> Answer:
            nonlocal has_stopped
            if on_ask and asked[0] != DEBUGGER:
                return on_ask(asked)
            if not has_stopped:
                has_stopped = turn.enter_context(self._debugging)
            return self._debugger_command(asked[1], on_line)

        try:
            with turn:
                reply = worker.run(job, on_line, answer)
        except BaseException as error:
            self._retire(worker)
            if self._cancelled:
                raise Cancelled("Cancelled.") from error
            raise
        self._idle[python].append(worker)
        if has_stopped:  # The user may have changed its values, and expects it to stop again.
            reply["causes"].append(Cause.BREAKPOINT.name)
        return reply

    def _debugger_command(self, output: str, on_line: Callable[[str], None]) -> Answer:
        with self._lock:
            if self._cancelled:
                raise Cancelled("Cancelled.")
            command = self._command = Future()
        self._listener(Paused(output, command))
        if command.done() and not command.cancelled():
            return Answer(value=command.result())
        if not self._cancelled:
            on_line("No debugger is attached, so it goes on past breakpoint().")
        return Answer()

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            self._command.cancel()
            for worker in self._all:
                worker.kill()

    def _take(self, python: Path, warm: bool = False) -> _Worker:
        with self._lock:
            if self._cancelled:
                raise Cancelled("Cancelled.")
            if self._idle[python]:
                return self._idle[python].pop()
            worker = _Worker(python, self._timezone, warm)
            self._all.add(worker)
            return worker

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            self._all.discard(worker)
        worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        for worker in self._all:
            worker.close()
