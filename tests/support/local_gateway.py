"""Builds with the executor "ray" whose jobs run in this process, one by one, and without Ray."""

import pickle
from contextlib import contextmanager
from functools import partialmethod

from headrace.runner.ray import worker
from tests.support.projects import Project


class LocalGateway:
    cpus, node = 3, (1, 2**30)

    def perform(self, job, on_line):
        for kind, body in worker.serve(pickle.dumps(job), lambda: None):
            for line in body if kind == "lines" else ():
                on_line(line)
        return pickle.loads(body)

    def cancel(self):
        pass


@contextmanager
def connected(deadline):
    try:
        yield LocalGateway()
    finally:
        while worker._sessions:
            worker._sessions.popitem()[1]._stack.close()


def split_everything(monkeypatch):
    """Every `Project.build` then goes to the gateway, and no input is too small to split."""
    monkeypatch.setattr("headrace.runner.ray.connection.cluster_address", lambda: "")
    monkeypatch.setattr("headrace.runner.ray.cluster.connected", connected)
    monkeypatch.setattr("headrace.increments.shards.strategy.LEAST_BYTES", 1)
    monkeypatch.setattr("headrace.runner.cursor_batches.LEAST_ROWS_KEPT", 0)
    monkeypatch.setattr(Project, "build", partialmethod(Project.build, executor="ray"))
