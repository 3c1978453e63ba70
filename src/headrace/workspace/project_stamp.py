"""Telling cheaply that some file of a project has changed, for programs that watch it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headrace.cache.stamps import Stamp, stamp
from headrace.core.errors import ProjectError
from headrace.pipeline.fingerprint import digest
from headrace.project.includes import included_files
from headrace.workspace.workspace import Workspace

_SKIPPED_FOLDERS = ("__pycache__", "node_modules")
#: A folder that holds one of these is a Python environment or a lake.
_SKIPPED_IF_PRESENT = ("pyvenv.cfg", "catalog.sqlite")


def project_stamp(workspace: Workspace) -> str | None:
    """A digest of the sizes and times of the project's files. None if there is no project."""
    files = project_files(workspace)
    return None if files is None else digest([(os.fsencode(p), s) for p, s in files.items()])


def project_files(workspace: Workspace) -> dict[str, Stamp | None] | None:
    """The stamp of each file, by its absolute path and in order. None if there is no project."""
    included = []
    with suppress(ProjectError):  # A broken project file is still a project.
        config = workspace.config()
        if not config.file:
            return None
        included = [str(config.root / path) for path in included_files(config, [])]
    paths = sorted([*_files(workspace.project_dir), *included])
    return {path: stamp(path) for path in paths}


def _files(root: Path) -> Iterator[str]:
    seen = {os.path.realpath(root / "target")}
    for parent, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or (parent != str(root) and any(n in names for n in _SKIPPED_IF_PRESENT)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS]
        yield from (os.path.join(parent, name) for name in names if name[0] != ".")
