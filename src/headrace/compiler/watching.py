"""Waiting for the project's files to change."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from headrace.cache.dependencies import ReadTracker
from headrace.cache.stamps import Stamp
from headrace.compiler.checked import owner_of
from headrace.core.errors import HeadraceError
from headrace.pipeline.code import SeedCode
from headrace.pipeline.request import RunRequest
from headrace.project.loading import load_project
from headrace.workspace.project_stamp import project_files
from headrace.workspace.workspace import Workspace

_Stamps = dict[str, Stamp | None]

_SECONDS_BETWEEN_LOOKS = 0.1
#: Logs, and what editors write beside the file that they save. Hidden files are never listed.
_NOISE = (".log", "nohup.out", "~", "#", ".tmp", ".bak", "___jb_tmp___", "___jb_old___", "/4913")
_CODE = (".sql", ".py", ".yml", ".yaml", ".toml")
#: A build may write a data file that the project also reads, and would then never be the last.
_MOST_REPEATS = 2


def changes(workspace: Workspace, request: RunRequest) -> Iterator[tuple[str, ...]]:
    """Nothing at first, and then each batch of changed paths, from the project's root."""
    if not workspace.project_dir.is_dir() or project_files(workspace) is None:
        workspace.config(request, needs_project=True)  # Which says what is wrong.
    seen, changed, repeats = _look(workspace), set[str](), 0
    while True:
        yield tuple(sorted(os.path.relpath(path, workspace.project_dir) for path in changed))
        now = _look(workspace)
        changed = _inputs_among(_differing(seen, now), workspace, request)
        repeats = repeats + 1 if changed and not any(p.endswith(_CODE) for p in changed) else 0
        if repeats > _MOST_REPEATS:
            changed, repeats = set(), 0
        seen, news = _settled(workspace, now, waits=not changed)
        changed |= news


def _settled(workspace: Workspace, start: _Stamps, waits: bool) -> tuple[_Stamps, set[str]]:
    """The files once two looks in a row agree, as a save or a checkout takes several steps."""
    last, pause = start, _SECONDS_BETWEEN_LOOKS
    while True:
        time.sleep(pause)
        began = time.monotonic()
        now = _look(workspace)
        if now == last and (now != start or not waits):
            return now, _differing(start, now)
        # Looking takes at most a tenth of the time while nothing happens.
        idle = 10 * (time.monotonic() - began) if now == start else 0
        last, pause = now, max(_SECONDS_BETWEEN_LOOKS, idle)


def _look(workspace: Workspace) -> _Stamps:
    found = project_files(workspace) or {}
    return {path: stamp for path, stamp in found.items() if stamp and not path.endswith(_NOISE)}


def _differing(before: _Stamps, after: _Stamps) -> set[str]:
    return {path for path, _ in before.items() ^ after.items()}


def _inputs_among(paths: set[str], workspace: Workspace, request: RunRequest) -> set[str]:
    """Those that the project reads. A build wrote the others, and must not set off the next."""
    if not paths:
        return paths
    from headrace.compiler.compile import compile_project

    code, tracker = {path for path in paths if path.endswith(_CODE)}, ReadTracker()
    with suppress(HeadraceError, OSError):
        config = workspace.config(request, needs_project=True, tracker=tracker)
        project = load_project(config, request.parameters, tracker)
        compile_project(project, None, owner_of(config), tracker, sql_analysis=False)
        seeds = (node.code.path for node in project.nodes if isinstance(node.code, SeedCode))
        inputs = (*tracker.paths, *tracker.matched, *seeds)
        read = {os.path.normpath(config.root / path) for path in inputs}
        return (paths & read) | {path for path in code if not os.path.exists(path)}
    return code
