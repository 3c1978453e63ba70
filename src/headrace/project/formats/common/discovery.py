"""Which files belong to a project, and as what."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, Problem
from headrace.core.sql_text import masked
from headrace.project.formats.common.layout import PYTHON, SQL, SUFFIXES, YAML, FolderLayout
from headrace.project.includes import included_files
from headrace.project.scopes import scope_of
from headrace.project.settings.config import Config

_SINKS = "This is not run: a sink takes SQLBuild's own events, which Headrace does not have."
_TEST_HEADER = re.compile(r"\s*(TEST|SCENARIO)\s*\(", re.IGNORECASE)


def discover(
    config: Config, layout: FolderLayout, tracker: ReadTracker, problems: list[Problem]
) -> dict[str, list[str]]:
    """The project's files by role, each by its path from the root."""
    root, found = config.root, defaultdict[str, list[str]](list)
    if layout.models_in_root:
        found["models"] = _models_in_root(root, tracker)
    refused: dict[str, str] = {}
    for folder in layout.folders:
        for path in _walk(root, tracker, folder, set()):
            scope = scope_of(path, layout.scope_markers)
            role = scope.role if scope else folder
            if _counts(path, role):
                found[role].append(path)
            elif role == "tests" and path.endswith(SQL):
                tracker.note(root, [path])
                problems += _misplaced_test(root, path)
            elif role == "sinks" and path.endswith(PYTHON):
                problems.append(Problem(_SINKS, Place(path), "warning"))
            elif what := _unsupported(path, role):
                refused.setdefault(what, path)
    if layout.warns_of_snapshots and not config.include_paths:
        problems += _misplaced_snapshots(root, tracker)
    problems += [
        Problem(f"Headrace does not support {what}.", Place(at)) for what, at in refused.items()
    ]
    tracker.included = included_files(config, problems)
    found["models"] = list(dict.fromkeys([*found["models"], *tracker.included]))
    tracker.note(root, (path for paths in found.values() for path in paths))
    return found


def _models_in_root(root: Path, tracker: ReadTracker) -> list[str]:
    names = tracker.files_in_root(root, SUFFIXES["models"])
    broken_links = [name for name in names if not (root / name).is_file()]
    tracker.note(root, broken_links)
    return [name for name in names if name not in broken_links]


def _counts(path: str, role: str) -> bool:
    is_placed = role != "tests" or path.startswith(("tests/unit/", "tests/scenarios/"))
    return is_placed and path.endswith(SUFFIXES.get(role, ()))


def _misplaced_test(root: Path, path: str) -> Iterator[Problem]:
    """Other SQL under `tests/` may serve the project's own pytest suite."""
    if _TEST_HEADER.match(masked((root / path).read_text("utf-8-sig", errors="replace"))):
        yield Problem("Move this into tests/unit/ or tests/scenarios/.", Place(path))
    elif path.count("/") == 1:  # Where dbt has its singular tests.
        advice = "This is not run. A query for bad rows goes in audits/singular/."
        yield Problem(advice, Place(path), "warning")


def _misplaced_snapshots(root: Path, tracker: ReadTracker) -> Iterator[Problem]:
    for path in _walk(root, tracker, "snapshots", set()):
        if path.endswith(SQL):
            advice = "This is not run. A snapshot goes in models/, with `materialized snapshot`."
            yield Problem(advice, Place(path), "warning")


def _unsupported(path: str, role: str) -> str | None:
    """The unsupported feature that a skipped file is for, with the next step."""
    if role == "models" and path.endswith(YAML):
        advice = "Describe a model in its header, and sources under sources/"
        return f"YAML under models/ ({path}). {advice}"
    if role not in (*SUFFIXES, "sinks") and path.endswith(SQL + PYTHON):
        return f"the folder {role}/. Move its files out of the project"
    return None


def _walk(root: Path, tracker: ReadTracker, folder: str, seen: set[str]) -> Iterator[str]:
    """The files under a folder in a fixed order, less hidden ones."""
    names = tracker.listing(root, folder)
    if names and (real := os.path.realpath(root / folder)) not in seen:
        seen.add(real)
        yield from (f"{folder}/{name}" for name in names if not name.endswith("/"))
        for name in sorted(name[:-1] for name in names if name.endswith("/")):
            yield from _walk(root, tracker, f"{folder}/{name}", seen)
