"""The formats that a project can be written in, one folder each.

To add one, add a folder whose `__init__.py` sets `FORMAT` to a `ProjectFormat`. Every command
imports those files, so they import whatever is slow inside their methods.
"""

import os
from functools import cache
from importlib import import_module
from pathlib import Path

from headrace.core.errors import ProjectError
from headrace.project.formats.interface import ProjectFormat


@cache
def formats_by_file() -> dict[str, ProjectFormat]:
    """Each name that a project file can have, with its format, in order of precedence."""
    names = (name for path in __path__ for name in os.listdir(path) if name.isalnum())
    packages = (import_module(f"{__name__}.{name}") for name in sorted(names, reverse=True))
    formats = [package.FORMAT for package in packages if hasattr(package, "FORMAT")]
    formats.sort(key=lambda each: -each.precedence)
    return {file: each for each in formats for file in each.project_files}


def project_file_in(root: Path) -> str | None:
    """The name of the project file that counts in a folder, if it has one."""
    formats = formats_by_file()
    files = [name for name in formats if (root / name).is_file()]
    files = [name for name in files[1:] if formats[name].is_chosen(root)] or files
    if len(files) > 1 and formats[files[0]].precedence == formats[files[1]].precedence:
        raise ProjectError(f"{root} has both {files[0]} and {files[1]}. Keep one.")
    return files[0] if files else None


def settings_files() -> list[str]:
    """The names of all files in a project's root that may hold settings, in any format."""
    formats = formats_by_file()
    return [*formats, *(name for each in formats.values() for name in each.local_files)]
