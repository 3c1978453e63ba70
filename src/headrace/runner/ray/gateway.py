"""The process that is Ray's driver for one run. It passes jobs and replies on, unread.

Ray takes over its process's signals, and ends that process if the cluster goes. So it gets its own.
"""

import os
import shutil
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any
from urllib.parse import urlsplit

_SECONDS_TO_REACH = 5
_SECONDS_TO_CANCEL = 5
#: Only the project's folder is ever put there.
_OBJECT_STORE_BYTES = 300 * 10**6
#: Ray asks a cloud's metadata service about any accelerator that it finds.
NO_ACCELERATORS: dict[str, Any] = {"num_gpus": 0, "resources": {"TPU": 0}}


def keep_to_loopback() -> None:
    """Before Ray is imported. Else it finds its own address by a connection to a public one."""
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


def leave_out_dashboard() -> None:
    """Ray starts its process even when told not to, and that asks three clouds' metadata services.

    It does so with usage statistics off too, and there is no settings against it.
    """
    from ray._private.node import Node

    if not hasattr(Node, "start_api_server"):
        raise RuntimeError("This version of Ray cannot be started without its dashboard")
    # The other two only slow the start: nothing scales this cluster, or reads its workers' output.
    for name in ("start_api_server", "start_monitor", "start_log_monitor"):
        setattr(Node, name, lambda *_, **__: None)


def task(versions: str, job: bytes, project: list[Any]) -> Iterator[tuple[str, Any]]:
    """Travels as code, so that it can speak even from a node that has no Headrace."""
    import ray

    try:
        import duckdb

        import headrace

        found = f"Headrace {headrace.__version__} and DuckDB {duckdb.__version__}"
    except ImportError as error:
        found = f"no {error.name}"
    if found != versions:
        advice = "Install the same versions on every node."
        node = socket.gethostname()
        yield (
            "refused",
            f"The Ray node {node} has {found}, and this machine has {versions}. {advice}",
        )
        return
    from headrace.runner.ray.worker import serve

    yield from serve(job, lambda: ray.get(project[0]) if project else None)


class _Gateway:
    def __init__(self, driver: Connection, versions: str, patience: int) -> None:
        import ray

        self._ray, self._driver, self._versions = ray, driver, versions
        # Ray's own retry would leave out as many of the new try's messages as the old one sent.
        # After a brief task, Ray can take a node to be busy for three more seconds. By default it
        # would leave that node idle meanwhile, and queue the tasks on another.
        self._task = ray.remote(num_cpus=1, max_retries=0, scheduling_strategy="SPREAD")(task)
        self._project: list[Any] = []
        self._running: dict[int, Any] = {}
        self._sending = threading.Lock()
        self._patience = patience

    def serve(self) -> None:
        """Until the driver's end closes, however that comes about."""
        self._send(0, "ready", (self._cpus(), self._smallest_node()))
        threading.Thread(target=self._watch_cpus, daemon=True).start()
        with suppress(EOFError, OSError):
            while True:
                number, kind, body = self._driver.recv()
                if kind == "project":
                    self._project = [self._ray.put(body)]
                else:
                    self._running[number] = self._task.remote(self._versions, body, self._project)
                    threading.Thread(target=self._follow, args=(number,), daemon=True).start()
        for running in list(self._running.values()):
            self._ray.cancel(running, force=True)
        limit = time.monotonic() + _SECONDS_TO_CANCEL
        while self._running and time.monotonic() < limit:
            time.sleep(0.01)

    def _follow(self, number: int) -> None:
        errors = self._ray.exceptions
        try:
            for message in self._running[number]:
                self._send(number, *self._ray.get(message))
            self._send(number, "lost", "no reply")  # It is heard only if there was none.
        except errors.RayTaskError as error:
            self._send(number, "refused", f"A Ray node cannot run Headrace: {error.cause!r}.")
        except Exception as error:
            self._send(number, "lost", type(error).__name__)
        finally:
            del self._running[number]

    def _watch_cpus(self) -> None:
        """Ray lets a task wait for ever, and in silence, on a cluster that cannot run it."""
        last_seen, told = time.monotonic(), set[int]()
        while True:
            time.sleep(1)
            if not self._running or self._cpus():
                last_seen = time.monotonic()
                continue
            for number in list(self._running):
                if number not in told:
                    told.add(number)
                    self._send(
                        number, "lines", ["The Ray cluster has no CPUs. Waiting for a node."]
                    )
                elif time.monotonic() - last_seen > self._patience:
                    problem = f"The Ray cluster has had no CPUs for {self._patience} s."
                    self._send(number, "refused", f"{problem} Add a node with `ray start`.")

    def _cpus(self) -> int:
        return int(self._ray.cluster_resources().get("CPU", 0))

    def _smallest_node(self) -> tuple[int, int] | None:
        """The CPUs and bytes of memory of the node that has least memory for each CPU."""
        nodes = (node["Resources"] for node in self._ray.nodes() if node["Alive"])
        sizes = [(int(each.get("CPU", 0)), int(each.get("memory", 0))) for each in nodes]
        return min(filter(all, sizes), key=lambda size: size[1] / size[0], default=None)

    def _send(self, *message: object) -> None:
        with self._sending, suppress(OSError):
            self._driver.send(message)


def _start(folder: str) -> None:
    keep_to_loopback()
    # Other users of this machine can reach loopback too.
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
    import ray

    leave_out_dashboard()
    ray.init(
        "local",
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=folder,
        **NO_ACCELERATORS,
    )


def _join(address: str) -> None:
    if address != "auto":  # Ray itself would keep trying for many minutes.
        place = urlsplit(f"//{address}")
        socket.create_connection((place.hostname, place.port or 0), _SECONDS_TO_REACH).close()
        if place.hostname in ("localhost", "127.0.0.1", "::1"):
            keep_to_loopback()
    import ray

    ray.init(address, log_to_driver=False)


def main(descriptor: str, versions: str, address: str, folder: str, patience: str) -> None:
    os.set_inheritable(int(descriptor), False)
    driver = Connection(int(descriptor))
    try:
        if address:
            _join(address)
        else:
            _start(folder)
    except Exception as error:
        driver.send((0, "failed", str(error).strip().partition("\n")[0].rstrip(".")))
        return
    import ray

    try:
        _Gateway(driver, versions, int(patience)).serve()
    finally:
        ray.shutdown()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
