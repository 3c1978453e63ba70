"""The connection to a cluster, through a gateway process that lives as long as the run."""

import os
import pickle
import queue
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from itertools import count
from multiprocessing.connection import Connection
from typing import Any

import headrace
from headrace.core.errors import Cancelled, ClusterError
from headrace.core.extras import missing_extra
from headrace.core.secrets import credentials
from headrace.core.signals import uninterrupted
from headrace.engine.connection import ENGINE_VERSION
from headrace.runner.ray.jobs import RayJob, Reply
from headrace.runner.ray.shipping import ProjectArchive
from headrace.runner.schedule import TIME_LIMIT
from headrace.workers.environments import child_environment

_TRIES = 4
_SECONDS_TO_JOIN = 20
_SECONDS_TO_START = 120
_SECONDS_TO_END = 20
#: Long enough for a cluster that grows on demand to start a machine.
SECONDS_WITHOUT_CPUS = 600
#: Ray's sockets lie in its folder, and a socket's path has at most 103 bytes.
_LONGEST_TEMP_FOLDER = 16

_Mailbox = queue.SimpleQueue[tuple[str, Any]]


def cluster_address() -> str:
    """The address of an existing cluster, or "" for a new one. Raises if Ray cannot be used."""
    if not (spec := find_spec("ray")) or not spec.origin:
        raise ClusterError(missing_extra("ray", "--executor ray"))
    address = os.environ.get("RAY_ADDRESS", "")
    if not re.fullmatch(r"|local|auto|([\w.-]+|\[[\w:]+\]):\d+", address):
        raise ClusterError(
            "RAY_ADDRESS must be auto, or the HOST:PORT of the cluster's head. Ray Client (ray://) "
            "is not supported: run Headrace on a machine of the cluster."
        )
    return "" if address == "local" else address


class GatewayConnection:
    """Safe to use from any thread."""

    def __init__(self, line: socket.socket) -> None:
        self._line, self._gateway = line, Connection(os.dup(line.fileno()))
        self._mailboxes: dict[int, _Mailbox] = {0: queue.SimpleQueue()}
        self._numbers = count(1)
        self._sending = threading.Lock()
        self._cancelled = self._closed = False
        #: None until the cluster has answered.
        self.cpus: int | None = None
        #: The CPUs and the bytes of memory of its smallest node, if it has one.
        self.node: tuple[int, int] | None = None
        self._reader = threading.Thread(target=self._deliver, daemon=True)
        self._reader.start()

    def await_cluster(self, address: str, deadline: float | None) -> None:
        patience = _SECONDS_TO_JOIN if address else _SECONDS_TO_START
        left = max(deadline - time.monotonic(), 0) if deadline else patience
        try:
            kind, body = self._mailboxes[0].get(timeout=min(patience, left))
        except queue.Empty:
            if left < patience:
                raise Cancelled(TIME_LIMIT) from None
            kind, body = "failed", f"no answer in {patience} s"
        if kind == "ready":
            self.cpus, self.node = body
        elif address:
            raise ClusterError(
                f"Cannot reach the Ray cluster at {address}: {body}. Check RAY_ADDRESS, and that "
                "this machine has joined the cluster with `ray start`."
            )
        else:
            raise ClusterError(f"Cannot start Ray: {body}. Check that `ray start --head` works.")

    def send_project(self, packed: ProjectArchive) -> None:
        """Make the project's folder available to every later job."""
        self._send(0, "project", packed)

    def perform(self, job: RayJob, on_line: Callable[[str], None]) -> Reply:
        """Run a job as a task, and again if its worker or node is lost."""
        body = pickle.dumps(job)
        for tries in count(1):
            kind, answer = self._try(body, on_line)
            if kind == "reply":
                break
            if self._cancelled:
                raise Cancelled("Cancelled.")
            if kind == "refused":
                raise ClusterError(answer)
            if kind == "closed":
                raise ClusterError("The connection to the Ray cluster was lost. Build again.")
            if tries == _TRIES:
                raise ClusterError(
                    f"Its Ray worker was lost {_TRIES} times ({answer}). The nodes may be short of "
                    "memory: set --memory-limit, or a lower concurrency."
                )
            on_line(f"Its Ray worker was lost ({answer}), so it runs again.")
        reply: Reply = pickle.loads(answer)
        return reply

    def cancel(self) -> None:
        """End every task, and refuse what comes after."""
        self._cancelled = True
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cancel()
        self._reader.join()
        self._gateway.close()

    def _try(self, body: bytes, on_line: Callable[[str], None]) -> tuple[str, Any]:
        number = next(self._numbers)
        mailbox = self._mailboxes[number] = queue.SimpleQueue()
        try:
            if self._closed:
                return "closed", None
            self._send(number, "job", body)
            while (message := mailbox.get())[0] == "lines":
                for line in message[1]:
                    on_line(line)
            return message
        finally:
            del self._mailboxes[number]

    def _send(self, *message: object) -> None:
        with self._sending, suppress(OSError):  # The reader notices too, and tells everyone.
            self._gateway.send(message)

    def _deliver(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, kind, body = self._gateway.recv()
                if mailbox := self._mailboxes.get(number):
                    mailbox.put((kind, body))
        self._closed = True
        for mailbox in list(self._mailboxes.values()):
            mailbox.put(("closed", "its process ended"))


@contextmanager
def connected(deadline: float | None) -> Iterator[GatewayConnection]:
    """Afterwards no task is running, and a cluster that was started for it is gone."""
    address, versions = (
        cluster_address(),
        f"Headrace {headrace.__version__} and DuckDB {ENGINE_VERSION}",
    )
    parent = None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_FOLDER else "/tmp"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory("", "hr-ray-", parent, True))
        ours, theirs = map(stack.enter_context, socket.socketpair())
        arguments = [str(theirs.fileno()), versions, address, folder, str(SECONDS_WITHOUT_CPUS)]
        process = subprocess.Popen(
            [sys.executable, "-m", "headrace.runner.ray.gateway", *arguments],
            # Ray puts this folder on its workers' path, where a project's file could hide a module.
            cwd=folder,
            env=_environment(),
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        theirs.close()
        link = GatewayConnection(ours)
        try:
            link.await_cluster(address, deadline)
            yield link
        finally:
            with uninterrupted():
                link.close()
                try:
                    process.wait(0 if link.cpus is None else _SECONDS_TO_END)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()


def _environment() -> dict[str, str]:
    """A cluster that is started here inherits it. Of the credentials, it needs only the store's."""
    store = {name: v for name, v in credentials.withheld().items() if name.startswith("AWS_")}
    variables = child_environment() | store
    if path := variables.get("PYTHONPATH"):
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
    return variables | {
        # Under `uv run`, Ray would send the current folder along and install the project anew.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # Else a thread's call after the shutdown would start another cluster, with Ray's defaults.
        "RAY_ENABLE_AUTO_CONNECT": "0",
    }
