"""A job's own process, forked from the worker and ended with the job."""

import importlib
import json
import os
import socket
import sys
import threading
from types import ModuleType
from typing import Any

from headrace.workers.child import actions, libraries, macros
from headrace.workers.child.debugger import Debugger
from headrace.workers.child.failures import describe
from headrace.workers.child.modules import ProjectModules
from headrace.workers.child.protocol import Job, Reply
from headrace.workers.child.tracking import syscalls
from headrace.workers.child.tracking.audit_events import Preloaded, Tracker, is_reusable

#: The modules that have what SQLBuild's users import from within its package.
_SQLBUILD_MODULES = {
    "executor.run.models": "hooks",
    "executor.custom.models": "materializations",
    "executor.auditing.models": "materializations",
    "compiler.auditing.types": "materializations",
    "adapter.contract.types": "materializations",
    "adapter.contract.models": "materializations",
}


def tables() -> ModuleType:
    """Loading PyArrow is most of a worker's start, and compiling does without it."""
    return importlib.import_module("headrace.workers.child.requests")


def _alias_modules() -> None:
    for theirs, ours in _SQLBUILD_MODULES.items():
        sys.modules[f"sqlbuild.{theirs}"] = importlib.import_module(f"headrace.{ours}")


def serve(channel: socket.socket, preloaded: Preloaded) -> None:
    """Answer a job, and for a scalar function each further batch that the worker sends."""
    stream, asking, process = channel.makefile("rwb"), threading.Lock(), os.getpid()
    if not (line := stream.readline()):
        return
    job: Job = json.loads(line)
    os.chdir(job["root"])
    os.environ.update(job["variables"])
    if job["request"]["kind"] in ("describe", "action"):
        os.environ.setdefault("RUNTIME__DLTHUB_TELEMETRY", "false")
        _alias_modules()
    listener = syscalls.report_own_calls() if is_reusable(job) else None
    socket.send_fds(channel, [b"\n"], [] if listener is None else [listener])
    if listener is not None:
        os.close(listener)

    def exchange(message: object) -> Any:
        with asking:
            stream.write(json.dumps(message).encode() + b"\n")
            stream.flush()
            return json.loads(stream.readline())

    debugger = Debugger(exchange)
    modules = ProjectModules(job["root"], job["path"], job["sources"])
    modules.install()
    tracker, module = Tracker(job, preloaded, listener is not None), None
    while True:
        request, failure = job["request"], None
        value: object = None
        try:
            module = module or modules.load()
            if request["kind"] == "describe":
                value = actions.describe(module, request)
            elif request["kind"] == "action":
                function = getattr(module, job["function"])
                value = actions.perform(function, request, lambda asked: exchange({"ask": asked}))
            elif request["kind"] == "macro":
                value = macros.expand(getattr(module, job["function"]), request)
            else:
                value = tables().answer(getattr(module, job["function"]), request, tracker.causes)
        except BaseException as error:  # SystemExit too: it is the function's failure.
            failure = describe(error, job, tracker.blocked)
        debugger.detach()
        if os.getpid() != process:  # The function forked, and both processes returned.
            return
        known = [name for name in tracker.new_modules() if name.split(".")[0] in libraries.KNOWN]
        reply = Reply(
            value=value,
            failure=failure,
            causes=[cause.name for cause in tracker.causes()],
            touches=tracker.touches() if is_reusable(job) else [],
            saw_native_code=listener is not None,
        )
        job = exchange({"reply": reply, "imported": known})
        tracker.log.expect(job)
