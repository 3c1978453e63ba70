"""Calling one of a project's Python functions in a worker."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ModelError, Place
from headrace.core.secrets import credentials
from headrace.core.volatility import Cause, Volatility
from headrace.pipeline.code import Script
from headrace.pipeline.secret_variables import token_masker
from headrace.workers.child.protocol import Job, Request
from headrace.workers.environments import interpreter
from headrace.workers.pool import OnAsk, WorkerPool
from headrace.workers.reads import note_paths, script_key


class FailedAssertion(ModelError):
    """An `assert` in the function failed."""


class Returned(TypedDict):
    #: A model's shared columns, an expectation's verdict, or a macro's SQL.
    value: Any
    #: Why the result cannot be reused, as far as running the function showed.
    volatility: list[Volatility]


def call(
    pool: WorkerPool,
    root: Path,
    script: Script,
    request: Request,
    on_line: Callable[[str], None],
    on_ask: OnAsk | None = None,
) -> Returned:
    """Raises ModelError, at the user's line, if the function fails."""
    job = Job(
        root=str(root),
        path=script.place.path,
        function=script.function,
        sources=script.sources,
        internet_access=script.internet_access,
        request=request,
        variables=credentials.withheld() if request["kind"] in ("action", "describe") else {},
    )
    masker = cache(lambda: token_masker([script]))  # Most calls print nothing.
    python = interpreter(script.environment)
    if request["kind"] in ("model", "expectation"):
        pool.observations.observer.prefetch(root, script.environment)
    reply = pool.run(python, job, lambda line: on_line(masker()(line)), on_ask)
    touches = [t for t in reply["touches"] if "/" not in t[1] or masker()(t[1]) == t[1]]
    observed = pool.observations.observer.of_touches(root, script, touches)
    pool.observations.add(script_key(script), observed)
    if failure := reply["failure"]:
        place = Place(failure["path"], failure["line"]) if failure["path"] else script.place
        error = FailedAssertion if failure["assertion"] else ModelError
        raise error(masker()(failure["message"]), place=place)
    found = sorted({Volatility(Cause[name]) for name in reply["causes"]}, key=str)
    if len(touches) < len(reply["touches"]):
        found.append(Volatility(Cause.SECRET_PATH))
    found += [Volatility(Cause.UNSTABLE_FILE, o.read.name) for o in observed if not o.state]
    if not reply["saw_native_code"]:
        found += script.file_volatility
    return Returned(value=reply["value"], volatility=found)


def note_reads(pool: WorkerPool, root: Path, script: Script, tracker: ReadTracker) -> None:
    """Make a cached answer depend on what a function has read."""
    observed = pool.observations.of([script_key(script)])
    note_paths(root, observed, tracker)
    tracker.is_volatile |= any(each.read.is_of_variables for each in observed)
