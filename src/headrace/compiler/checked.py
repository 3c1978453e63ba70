"""Compiling a project for a command: errors are raised, and secrets are masked in them."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.compile import compile_project
from headrace.core.errors import Problem, ProjectError, error_count
from headrace.lake.format.objects import Owner
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.graph import Graph
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.project.settings.secrets import masker


def owner_of(config: Config) -> Owner:
    return Owner(config.identity, config.target, config.namespace if config.is_moved else None)


def checked(
    project: Project,
    snapshot: Snapshot | None,
    severity: Literal["warning", "error"] = "warning",
    tracker: ReadTracker | None = None,
    **options: bool,
) -> Graph:
    """The graph. If it has errors, they are raised, with its missing inputs at that severity."""
    graph = masked_graph(
        compile_project(project, snapshot, owner_of(project.config), tracker, **options), project
    )
    if error_count(graph.problems):
        raise ProjectError(*graph.problems, *lacking(graph, severity))
    return graph


def masked_graph(graph: Graph, project: Project) -> Graph:
    """Hide secrets in its problems, which may quote SQL in which `@@ENV:` is filled in."""

    def hidden(problems: Iterable[Problem]) -> list[Problem]:
        return [replace(problem, message=mask(problem.message)) for problem in problems]

    mask = masker(project)
    lacks = {key: hidden(problems) for key, problems in graph.lacking.items()}
    return replace(graph, problems=tuple(hidden(graph.problems)), lacking=lacks)


def lacking(graph: Graph, severity: Literal["warning", "error"]) -> tuple[Problem, ...]:
    """The tables, files and parameter values that a build would miss."""
    problems = {replace(p, severity=severity) for each in graph.lacking.values() for p in each}
    return tuple(sorted(problems, key=lambda problem: (problem.place, problem.message)))
