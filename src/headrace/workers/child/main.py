"""A worker: it runs one job after another until its parent goes away."""

import contextvars
import fcntl
import inspect
import json
import os
import queue
import signal
import sys
import threading
from typing import IO, Any

import headrace
from headrace.sdk import ALIASES
from headrace.workers.child import values
from headrace.workers.child.failures import describe
from headrace.workers.child.isolation import restoring_process
from headrace.workers.child.modules import ProjectModules
from headrace.workers.child.protocol import Job, Reply
from headrace.workers.child.watch import Watch


def main() -> None:
    # The protocol moves off the standard streams, which then belong to the user's code.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _die_with_parent(int(sys.argv.pop()))
    sys.modules.update(dict.fromkeys(ALIASES, headrace))
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    watch = Watch()
    while True:
        # A new context has none of the settings of `decimal` or NumPy that an earlier job made.
        reply = contextvars.Context().run(_run, jobs.get(), watch)
        replies.write(json.dumps(reply) + "\n")
        replies.flush()


def _die_with_parent(lifeline: int) -> None:
    """Have Linux end this process group when a pipe that the parent holds open closes.

    `_listen` does so too, anywhere, but only once native code lets go of the GIL.
    """
    os.set_inheritable(lifeline, False)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _listen(requests: IO[bytes], jobs: "queue.SimpleQueue[Job]") -> None:
    for line in requests:
        jobs.put(json.loads(line))
    os.killpg(0, signal.SIGKILL)  # The parent is gone. This group holds only our own processes.


def _run(job: Job, watch: Watch) -> Reply:
    reply = Reply(value=0, failure=None, signs=[], spent=False)
    modules = ProjectModules(job["root"], job["path"], job["sources"])
    with restoring_process(job), modules, watch.during(job) as seen:
        try:
            function = getattr(modules.load(), job["function"])
            arguments = {name: values.read(table) for name, table in job["tables"].items()}
            result = _call(function, {**arguments, **job["values"]})
            if job["output"]:
                reply["value"] = values.write(result, job["output"], job["columns"])
            else:
                reply["value"] = values.verdict(result)
        except BaseException as error:  # SystemExit too: it must not end the worker.
            reply["failure"] = describe(error, job, seen.blocked)
        strangers = modules.strangers()
    reply["signs"] = [*seen.signs, *(f"imports {name}, which is not tracked" for name in strangers)]
    reply["spent"] = bool(strangers)
    return reply


def _call(function: Any, arguments: dict[str, object]) -> object:
    parameters = inspect.signature(function).parameters.values()
    leading = [arguments.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    return function(*leading, **arguments)
