"""An exception as a message about the user's own lines."""

import os
import shlex
import sys
import traceback
from importlib.util import find_spec

from headrace.sdk.connection import ContextError
from headrace.workers.child.protocol import Failure, Job
from headrace.workers.child.tracking.audit_events import NetworkBlocked

_MOST_FRAMES = 8


class BadResult(Exception):
    """The function returned something that cannot be used."""


def describe(error: BaseException, job: Job, blocked: Exception | None) -> Failure:
    sources = {os.path.join(job["root"], path): path for path in job["sources"]}
    frames = [
        (sources[frame.f_code.co_filename], line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename in sources
    ]
    message = (
        str(error)
        if isinstance(error, BadResult | NetworkBlocked | ContextError)
        else _summary(error)
    )
    if blocked and blocked is not error:  # A library may have turned it into another error.
        message += f"\n  Before that: {blocked}"
    for path, line, function in frames[-_MOST_FRAMES:]:
        text = job["sources"][path].split("\n")[line - 1].strip()
        message += f"\n  {path}:{line} in {function}: {text}"
    innermost, line, _ = frames[-1] if frames else (None, 0, None)
    return Failure(
        message=message.encode(errors="backslashreplace").decode(),
        path=innermost,
        line=line,
        assertion=isinstance(error, AssertionError),
    )


def _summary(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"It called exit({error.code!r}) instead of returning."
    text = str(error).strip()
    summary = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        summary += f'. Declare its package with @headrace.python(pip={{"{package}": "VERSION"}}).'
        if find_spec("uv"):  # Headrace's own environment has it, and may be inactive or lack pip.
            python = sys.executable
            command = shlex.join([python, "-m", "uv", "pip", "install", package, "-p", python])
            summary += f" Or install it beside Headrace: {command}"
    return summary
