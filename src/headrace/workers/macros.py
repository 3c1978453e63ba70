"""Calling a Python function while a project compiles: a macro or an audit factory."""

from pathlib import Path
from typing import Any

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.code import Script
from headrace.workers import environments
from headrace.workers.calls import call, note_reads
from headrace.workers.child.protocol import Request
from headrace.workers.pool import WorkerPool


def call_at_compile_time(
    pool: WorkerPool, root: Path, script: Script, request: Request, tracker: ReadTracker
) -> Any:
    """What it returns, or ModelError. A cached compile comes to depend on all that it read."""
    declared = {script.environment: script.place} if script.environment else {}
    environments.prepare(declared, lambda _: None)
    reply = call(pool, root, script, request, lambda _: None)
    tracker.is_volatile |= bool(script.volatility or reply["volatility"])
    environments.note_use(declared, tracker)
    note_reads(pool, root, script, tracker)
    return reply["value"]
