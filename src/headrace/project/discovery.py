"""Which files belong to a project, and as what."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from headrace.core.errors import Place, Problem
from headrace.core.sql_text import masked
from headrace.project.includes import included_files
from headrace.project.scopes import scope_of
from headrace.project.settings.config import Config

_SQL, _PYTHON, _YAML = (".sql", ".SQL"), (".py",), (".yml", ".yaml")
_TEST_HEADER = re.compile(r"\s*(TEST|SCENARIO)\s*\(", re.IGNORECASE)
ACTION_FOLDERS = ("python", "tasks", "assets", "checks", "loaders")
#: The files that count in each folder, or in a folder's own `_macros` and `_audits`.
_ROLES = {
    "macros": _SQL + _PYTHON,
    "audits": _SQL,
    "sources": _YAML,
    "seeds": (".csv", ".CSV", *_YAML),
    "functions": _SQL + _PYTHON,
    "models": _SQL + _PYTHON,
    "tests": _SQL,
    **dict.fromkeys(ACTION_FOLDERS, _PYTHON),
}
#: SQLBuild's folders that Headrace does not read.
_UNSUPPORTED = (
    *("hooks", "enums", "constants", "schemas"),
    *("providers", "rules", "sinks", "adapters"),
)


def discover(config: Config, problems: list[Problem]) -> dict[str, list[str]]:
    """The project's files by role, each by its path from the root."""
    found = defaultdict[str, list[str]](list, models=_in_the_root(config))
    refused: dict[str, str] = {}
    for folder in ACTION_FOLDERS if config.format == "bauplan" else (*_ROLES, *_UNSUPPORTED):
        for path in _walk(config, folder, set()):
            scope = scope_of(path)
            role = scope.role if scope else folder
            if _counts(path, role):
                found[role].append(path)
            elif role == "tests" and path.endswith(_SQL):
                problems += _misplaced_test(config, path)
            elif what := _unsupported(config, path, role):
                refused.setdefault(what, path)
    problems += _misplaced_snapshots(config)
    problems += [
        Problem(f"Headrace does not support {what}.", Place(at)) for what, at in refused.items()
    ]
    found["models"] = list(dict.fromkeys([*found["models"], *included_files(config, problems)]))
    config.witness.note(config.root, (path for paths in found.values() for path in paths))
    config.witness.is_spoiled |= bool(config.include_paths)  # Only git knows what it ignores.
    return found


def _in_the_root(config: Config) -> list[str]:
    """The models beside the project file. SQLBuild's projects have none."""
    if config.format == "sqlbuild":
        return []
    root, suffixes = config.root, _ROLES["models"]
    for suffix in suffixes:
        config.witness.matches(root, f"*{suffix}")
    names = (name for name in sorted(os.listdir(root)) if not name.startswith("."))
    return [name for name in names if name.endswith(suffixes) and (root / name).is_file()]


def _counts(path: str, role: str) -> bool:
    is_placed = role != "tests" or path.startswith(("tests/unit/", "tests/scenarios/"))
    return is_placed and path.endswith(_ROLES.get(role, ()))


def _misplaced_test(config: Config, path: str) -> Iterator[Problem]:
    """Other SQL under `tests/` may serve the project's own pytest suite."""
    config.witness.note(config.root, [path])
    if _TEST_HEADER.match(masked((config.root / path).read_text("utf-8-sig", errors="replace"))):
        yield Problem("Move this into tests/unit/ or tests/scenarios/.", Place(path))
    elif path.count("/") == 1:  # Where dbt has its singular tests.
        advice = "This is not run. A query for bad rows goes in audits/singular/."
        yield Problem(advice, Place(path), "warning")


def _misplaced_snapshots(config: Config) -> Iterator[Problem]:
    for path in _walk(config, "snapshots", set()) if config.format == "headrace" else ():
        if path.endswith(_SQL) and not config.include_paths:
            advice = "This is not run. A snapshot goes in models/, with `materialized snapshot`."
            yield Problem(advice, Place(path), "warning")


def _unsupported(config: Config, path: str, role: str) -> str | None:
    """What a file that does not count is a case of, and the next step."""
    if role == "models" and path.endswith(_YAML):
        advice = "Describe a model in its header, and sources under sources/"
        return f"YAML under models/ ({path}). {advice}"
    is_code = path.endswith(_SQL + _PYTHON)
    if role not in _ROLES and is_code and not _is_own_code(config, path, role):
        return f"the folder {role}/. Move its files out of the project"
    return None


def _is_own_code(config: Config, path: str, role: str) -> bool:
    """Under headrace.toml, `schemas/` and `constants/` may be plain packages of the project."""
    return (
        config.format == "headrace" and role in ("schemas", "constants") and path.endswith(_PYTHON)
    )


def _walk(config: Config, folder: str, seen: set[str]) -> Iterator[str]:
    """The files under a folder in a fixed order, less hidden ones."""
    names = config.witness.listing(config.root, folder)
    if names and (real := os.path.realpath(config.root / folder)) not in seen:
        seen.add(real)
        yield from (f"{folder}/{name}" for name in names if not name.endswith("/"))
        for name in sorted(name[:-1] for name in names if name.endswith("/")):
            yield from _walk(config, f"{folder}/{name}", seen)
