"""Checking and describing the project."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.client.memos import Memo
from headrace.client.owners import identified
from headrace.client.values import RefLike
from headrace.client.workspace import PathLike, Workspace
from headrace.core.errors import Problem, ProjectError, error_count
from headrace.lake.format.objects import Owner
from headrace.lake.versioning.snapshot import Snapshot
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    from headrace.compiler.lineage import Direction, Trace
    from headrace.model.graph import Graph
    from headrace.project.project import Project

Values = Mapping[str, object] | None


class _Findings(Struct, frozen=True):
    counts: dict[str, int]
    problems: tuple[Problem, ...]
    unbound: tuple[str, ...]
    #: As MessagePack, which few callers need decoded.
    dag: memoryview
    outlines: memoryview


class Compiled:
    """A project that has no errors."""

    def __init__(self, findings: _Findings, config: Config) -> None:
        #: The number of `nodes`, `edges` and `checks`, and of each kind of node.
        self.counts = findings.counts
        #: Warnings, such as for the tables, files and parameter values that a build would miss.
        self.problems = findings.problems
        #: The SQL models that can only be bound once an input of theirs has run.
        self.unbound = findings.unbound
        #: Where `write_dag` writes by default.
        self.dag_path = config.root / "target" / config.dag_file
        self._dag = findings.dag

    @cached_property
    def dag(self) -> dict[str, Any]:
        """The DAG artifact."""
        return msgspec.msgpack.decode(self._dag, type=dict[str, Any])

    def write_dag(self, path: PathLike | None = None) -> Path:
        target = Path(path or self.dag_path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(msgspec.json.format(msgspec.json.encode(self.dag), indent=2) + b"\n")
        except OSError as error:
            raise ProjectError(f"Cannot write {target}: {error.strerror}.") from error
        return target


class Compiling(Workspace):
    def compile(
        self,
        *,
        parameters: Values = None,
        branch: RefLike = None,
        sql_analysis: bool = True,
        cache: bool = True,
    ) -> Compiled:
        """Check the project without running anything. Raises a ProjectError with every error."""
        config = self._config(needs_project=True)
        memo = Memo("compile", _Findings, config, self._choices, parameters, sql_analysis)
        with self._lake(config) as lake:
            snapshot = self._start_of(config, lake, branch)
            commit = snapshot.id if snapshot else ""
            if cache and (recalled := memo.recall(commit)):
                findings, changed = recalled
                if not changed:
                    return Compiled(findings, config)
                from headrace.compiler.recompile import fit_outlines

                if fit_outlines(config, parameters or {}, list(changed), findings.outlines):
                    memo.confirm(changed)
                    return Compiled(findings, config)
            findings = _findings(
                identified(config, lake), snapshot, parameters, sql_analysis, cache
            )
        memo.keep(commit, findings)
        return Compiled(findings, config)

    def dag(self, *, parameters: Values = None) -> dict[str, Any]:
        """The nodes, edges and checks, as the DAG artifact."""
        return self.compile(parameters=parameters).dag

    def lineage(
        self,
        name: str,
        *,
        direction: "Direction" = "both",
        parameters: Values = None,
        branch: RefLike = None,
    ) -> "Trace":
        """What a node, or a `node.column`, comes from and goes into."""
        from headrace.compiler.lineage import trace
        from headrace.project.loading import load_project

        if direction not in ("upstream", "downstream", "both"):
            raise ProjectError(
                f'"{direction}" is not a direction. Use upstream, downstream or both.'
            )
        config = self._config(needs_project=True)
        with self._lake(config) as lake:
            snapshot = self._start_of(config, lake, branch)
            graph = checked(load_project(identified(config, lake), parameters or {}), snapshot)
        return trace(graph, name, direction)


def owner_of(config: Config) -> Owner:
    return Owner(config.identity, config.target, config.namespace if config.is_moved else None)


def checked(
    project: "Project",
    snapshot: Snapshot | None,
    severity: Literal["warning", "error"] = "warning",
    **options: bool,
) -> "Graph":
    """Raises if there are errors, and then names what is lacking too, with that severity."""
    from headrace.compiler.compile import compile_project

    graph = _masked(
        compile_project(project, snapshot, owner_of(project.config), **options), project
    )
    if error_count(graph.problems):
        raise ProjectError(*graph.problems, *lacking(graph, severity))
    return graph


def _masked(graph: "Graph", project: "Project") -> "Graph":
    """Its problems quote SQL in which `@@ENV:` is filled in."""
    from headrace.project.settings.secrets import masker

    def hidden(problems: Iterable[Problem]) -> list[Problem]:
        return [replace(problem, message=mask(problem.message)) for problem in problems]

    mask = masker(project)
    lacks = {key: hidden(problems) for key, problems in graph.lacking.items()}
    return replace(graph, problems=tuple(hidden(graph.problems)), lacking=lacks)


def _findings(
    config: Config, snapshot: Snapshot | None, parameters: Values, sql_analysis: bool, cache: bool
) -> _Findings:
    from headrace.compiler.artifact import artifact
    from headrace.compiler.recompile import outlines_of
    from headrace.model.code import SqlCode
    from headrace.project.loading import load_project

    project = load_project(config, parameters or {})
    graph = checked(project, snapshot, sql_analysis=sql_analysis, cache=cache)
    dag = artifact(graph, config.name)
    counts = {part: len(dag[part]) for part in ("nodes", "edges", "checks")}
    unbound = (
        node.id
        for table, node in graph.nodes.items()
        if node.kind == "model" and isinstance(node.code, SqlCode) and table not in graph.bound
    )
    return _Findings(
        counts | Counter(node["kind"] for node in dag["nodes"]),
        (*graph.problems, *lacking(graph, "warning")),
        tuple(unbound),
        memoryview(msgspec.msgpack.encode(dag, enc_hook=plain)),
        memoryview(outlines_of(project, graph)),
    )


def plain(value: object) -> object:
    """Text and numbers from a project's files remember their lines and spellings."""
    return str(value) if isinstance(value, str) else float(value)  # type: ignore[arg-type]


def lacking(graph: "Graph", severity: Literal["warning", "error"]) -> tuple[Problem, ...]:
    problems = {replace(p, severity=severity) for each in graph.lacking.values() for p in each}
    return tuple(sorted(problems, key=lambda problem: (problem.place, problem.message)))
