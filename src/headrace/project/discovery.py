"""Which files belong to a project."""

import os
from collections.abc import Iterator
from pathlib import Path

from headrace.graph.errors import Place, Problem
from headrace.project.config import Config
from headrace.project.includes import included_files

#: Folders of SQLBuild's that Headrace does not read, with the kinds of file that count in each.
_UNSUPPORTED = {
    "seeds": (".csv",),
    **dict.fromkeys(("functions", "macros", "hooks"), (".sql", ".py")),
    **dict.fromkeys(("audits", "tests/unit", "tests/scenarios", "enums", "constants"), (".sql",)),
    **dict.fromkeys(("python", "materializations", "providers", "rules", "sinks"), (".py",)),
}
_SCOPED = {"_sqlbuild", "_macros", "_audits"}


def model_files(config: Config, problems: list[Problem]) -> list[str]:
    """The SQL and Python files that may declare models, by their paths from the root."""
    root, files = config.root, list[str]()
    if config.format != "sqlbuild":
        files += [name for name in sorted(os.listdir(root)) if (root / name).is_file()]
    if config.format != "bauplan":
        files += walk(root, "models")
        _refuse_unsupported(config, files, problems)
        problems += [
            Problem("Headrace reads no YAML under models/. Use the model's header.", Place(file))
            for file in files
            if file.startswith("models/") and file.endswith((".yml", ".yaml"))
        ]
    files = [f for f in files if _is_code(f) and _SCOPED.isdisjoint(f.split("/"))]
    return list(dict.fromkeys([*files, *included_files(config, problems)]))


def source_files(config: Config) -> list[str]:
    found = walk(config.root, "sources") if config.format != "bauplan" else ()
    return [file for file in found if file.endswith((".yml", ".yaml"))]


def walk(root: Path, folder: str) -> Iterator[str]:
    """The files under a folder in a fixed order, less hidden ones."""
    seen = set()
    for parent, folders, names in os.walk(root / folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and os.path.realpath(os.path.join(parent, name)) not in seen
        ]
        prefix = os.path.relpath(parent, root)
        yield from (f"{prefix}/{name}" for name in sorted(names) if not name.startswith("."))


def _is_code(path: str) -> bool:
    return path.endswith((".sql", ".SQL", ".py")) and not os.path.basename(path).startswith(".")


def _refuse_unsupported(config: Config, files: list[str], problems: list[Problem]) -> None:
    found = {
        f"the folder {folder}/": next(
            (file for file in walk(config.root, folder) if file.endswith(kinds)), None
        )
        for folder, kinds in _UNSUPPORTED.items()
    }
    found["macros and audits under models/"] = next(
        (file for file in files if _is_code(file) and not _SCOPED.isdisjoint(file.split("/"))), None
    )
    problems += [
        Problem(
            f"Headrace does not support {what}. Move this file out of the project.", Place(file)
        )
        for what, file in found.items()
        if file
    ]
