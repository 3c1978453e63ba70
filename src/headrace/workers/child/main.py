"""A worker. It holds the common libraries, and forks a process for each job.

No user's code runs here, so each job starts like a new process, but with its imports done.
"""

import fcntl
import json
import os
import select
import signal
import socket
import sys
import traceback
import warnings
from contextlib import suppress
from functools import cache
from typing import IO, NoReturn

import headrace
from headrace.sdk import ALIASES
from headrace.workers.child import jobs, libraries
from headrace.workers.child.protocol import Job, Reply
from headrace.workers.child.tracking.audit_events import Preloaded
from headrace.workers.child.tracking.file_log import FileLog
from headrace.workers.child.tracking.syscalls import Listener

_POLL_MILLISECONDS = 200


def main() -> None:
    # The protocol moves off the standard streams, which then belong to the user's code.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _die_with_parent(int(sys.argv.pop()))
    preloaded = Preloaded()
    if sys.argv.pop() == "warm":
        _load_tables(preloaded)
    sys.modules.update(dict.fromkeys(ALIASES, headrace))
    sys.modules["sqlbuild.executor.load.models"] = headrace.loaders  # type: ignore[assignment]
    fork: _Fork | None = None
    for line in requests:
        job: Job = json.loads(line)
        if not (fork and fork.continues_with(job)):
            _prepare(job, preloaded)
            if fork and not fork.is_unused_copy_of(preloaded):
                fork.end()
                fork = None
        fork = fork or _Fork(preloaded, requests, replies)
        fork.send(job)
        reply, preloaded.wanted = fork.reply()
        _write(replies, json.dumps(reply).encode() + b"\n")
        if job["request"]["kind"] != "udf" or reply["failure"]:
            fork.end()
            fork = _Fork(preloaded, requests, replies)  # While the parent is busy with the result.
    _end_all()


@cache
def _load_tables(preloaded: Preloaded) -> None:
    jobs.tables()
    sys.modules["pyarrow"].array([0])  # Its first conversion imports pandas.
    preloaded.randomness.watch_numpy()


def _prepare(job: Job, preloaded: Preloaded) -> None:
    """Import what this job names and what the last one needed, for all later jobs to share."""
    if job["request"]["kind"] not in ("describe", "macro"):
        _load_tables(preloaded)
    named = [name for text in job["sources"].values() for name in libraries.imported_by(text)]
    libraries.preload([*named, *preloaded.wanted])
    if job["request"]["kind"] == "macro" and "numpy" in sys.modules:
        preloaded.randomness.watch_numpy()
    preloaded.refresh()


class _Fork:
    """A job's process, which may be made before its job is known."""

    def __init__(self, preloaded: Preloaded, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies, self._newest = requests, replies, preloaded.newest
        self._job: Job | None = None
        self._listener: Listener | None = None
        self._channel, theirs = socket.socketpair()
        with warnings.catch_warnings():
            # Libraries are only imported here, so any other thread is an idle one of theirs.
            warnings.simplefilter("ignore")
            self._process = os.fork()
        if not self._process:
            try:
                for own in (self._channel, requests, replies):
                    own.close()
                jobs.serve(theirs, preloaded)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        theirs.close()
        self._stream = self._channel.makefile("rb")

    def is_unused_copy_of(self, preloaded: Preloaded) -> bool:
        return not self._job and self._newest == preloaded.newest

    def continues_with(self, job: Job) -> bool:
        """A scalar function is called for batch after batch, so its module is run only once."""
        if not self._job:
            return False
        return {**job, "request": job["request"]["kind"]} == {**self._job, "request": "udf"}

    def send(self, job: Job) -> None:
        if self._listener:
            self._listener.log.expect(job)
        self._tell(json.dumps(job).encode() + b"\n")
        if not self._job:
            _, passed, *_ = socket.recv_fds(self._channel, 1, 1)
            self._job = job
            self._listener = Listener(passed[0], FileLog(job)) if passed else None

    def reply(self) -> tuple[Reply, list[str]]:
        """The job's reply, and the modules of known libraries that it had to import.

        Its questions are passed on meanwhile. If it dies, so does the worker, in the same way.
        """
        while (line := self._next_line()).startswith(b'{"ask"'):
            _write(self._replies, line)
            self._tell(self._requests.readline() or _end_all())
        if not line.endswith(b"\n"):
            _exit_like(os.waitpid(self._process, 0)[1])
        message = json.loads(line)
        reply: Reply = message["reply"]
        if listener := self._listener:
            reply["touches"] = [*reply["touches"], *listener.log.touches()]
            reply["causes"] += [cause.name for cause in listener.causes]
        return reply, message["imported"]

    def end(self) -> None:
        os.kill(self._process, signal.SIGKILL)
        os.waitpid(self._process, 0)  # Until then it may hold locks on files.
        self._stream.close()
        self._channel.close()
        if self._listener:
            os.close(self._listener.descriptor)

    def _tell(self, line: bytes) -> None:
        with suppress(ConnectionError):
            self._channel.sendall(line)

    def _next_line(self) -> bytes:
        poll, listener = select.poll(), self._listener
        watched = [self._channel.fileno(), self._requests.fileno()]
        for each in (*watched, listener.descriptor) if listener else watched:
            poll.register(each, select.POLLIN)
        while True:
            events = dict(poll.poll(_POLL_MILLISECONDS))
            if self._requests.fileno() in events:
                _end_all()
            if listener and events.get(listener.descriptor, 0) & select.POLLIN:
                listener.serve()
            if self._channel.fileno() in events:
                return self._stream.readline()
            # A process that the job forked may keep the channel open after the job's death.
            if not events and (ended := os.waitpid(self._process, os.WNOHANG))[0]:
                _exit_like(ended[1])


def _write(stream: IO[bytes], line: bytes) -> None:
    stream.write(line)
    stream.flush()


def _exit_like(status: int) -> NoReturn:
    if (code := os.waitstatus_to_exitcode(status)) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _end_all() -> NoReturn:
    """The parent is gone. This group holds only our own processes."""
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _die_with_parent(lifeline: int) -> None:
    """Have Linux end this process group when a pipe that the parent holds open closes.

    The worker does so too, anywhere, but not while it imports a library.
    """
    os.set_inheritable(lifeline, False)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
