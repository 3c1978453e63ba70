"""The `compile` command: its result, and how it is reused while the project is unchanged."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.checked import checked, lacking
from headrace.core.errors import Problem, ProjectError
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.project.settings.config import Config
from headrace.workspace.command_cache import CommandCache
from headrace.workspace.project_identity import identified
from headrace.workspace.workspace import PathLike, Workspace

if TYPE_CHECKING:
    from headrace.pipeline.graph import Graph


class _Findings(Struct, frozen=True):
    counts: dict[str, int]
    problems: tuple[Problem, ...]
    unbound: tuple[str, ...]
    #: As MessagePack, which few callers need decoded.
    dag: memoryview
    signatures: memoryview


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


def compile_cached(workspace: Workspace, request: RunRequest, sql_analysis: bool) -> Compiled:
    """Reuse the last result if no file changed, or only SQL models that still compile alike."""
    tracker, asked = ReadTracker(), replace(request, branch=None, cache=True)
    config = workspace.config(request, needs_project=True, tracker=tracker)
    cached = CommandCache("compile", _Findings, config, tracker, asked, sql_analysis)
    with workspace.lake(config) as lake:
        snapshot = workspace.start_of(config, lake, request.branch)
        commit = snapshot.id if snapshot else ""
        if request.cache and (recalled := cached.recall(commit)):
            findings, changed = recalled
            if not changed:
                return Compiled(findings, config)
            from headrace.compiler.recompile import keep_signatures

            if keep_signatures(config, request.parameters, list(changed), findings.signatures):
                cached.confirm(changed)
                return Compiled(findings, config)
        findings = _findings(identified(config, lake), snapshot, request, sql_analysis, tracker)
    cached.keep(commit, findings)
    return Compiled(findings, config)


def compile_graph(workspace: Workspace, request: RunRequest) -> "Graph":
    """Compile the whole project, for a caller that needs more than the summary."""
    from headrace.project.loading import load_project

    config = workspace.config(request, needs_project=True)
    with workspace.lake(config) as lake:
        snapshot = workspace.start_of(config, lake, request.branch)
        return checked(load_project(identified(config, lake), request.parameters), snapshot)


def _findings(
    config: Config,
    snapshot: Snapshot | None,
    request: RunRequest,
    sql_analysis: bool,
    tracker: ReadTracker,
) -> _Findings:
    from headrace.compiler.artifact import artifact
    from headrace.compiler.recompile import signatures_of
    from headrace.pipeline.code import SqlCode
    from headrace.project.loading import load_project

    project = load_project(config, request.parameters, tracker)
    if project.write_artifacts:
        project.write_artifacts()
    graph = checked(
        project, snapshot, tracker=tracker, sql_analysis=sql_analysis, cache=request.cache
    )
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
        memoryview(signatures_of(project, graph)),
    )


def plain(value: object) -> object:
    """For encoding the subclasses of `str` and `float` that a project's files are read into."""
    return str(value) if isinstance(value, str) else float(value)  # type: ignore[arg-type]
