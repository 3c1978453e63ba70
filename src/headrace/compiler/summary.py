"""Compiling a whole project for a command, and summing it up."""

import os
import zlib
from collections import Counter

import msgspec

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.artifact import artifact
from headrace.compiler.checked import checked, lacking
from headrace.compiler.compiled import Findings
from headrace.compiler.recompile import signatures_of
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.request import RunRequest
from headrace.project.loading import load_project
from headrace.project.settings.config import Config
from headrace.workspace.project_identity import identified
from headrace.workspace.workspace import Workspace


def compile_graph(workspace: Workspace, request: RunRequest) -> Graph:
    """Compile the whole project, for a caller that needs more than the summary."""
    config = workspace.config(request, needs_project=True)
    with workspace.lake(config) as lake:
        snapshot = workspace.start_of(config, lake, request.branch)
        return checked(load_project(identified(config, lake), request.parameters), snapshot)


def summarize(
    config: Config,
    lake: Lake | None,
    snapshot: Snapshot | None,
    request: RunRequest,
    sql_analysis: bool,
    tracker: ReadTracker,
) -> tuple[Findings, memoryview, memoryview]:
    """The findings, the DAG artifact and the models' signatures."""
    project = load_project(identified(config, lake), request.parameters, tracker)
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
    findings = Findings(
        counts | Counter(node["kind"] for node in dag["nodes"]),
        (*graph.problems, *lacking(graph, "warning")),
        tuple(unbound),
        os.urandom(8).hex(),
    )
    # Even a compile with no change checks these bytes, so they had better be few.
    encoded = zlib.compress(msgspec.msgpack.encode(dag, enc_hook=plain), level=1)
    return findings, memoryview(encoded), memoryview(signatures_of(project, graph))


def plain(value: object) -> object:
    """For encoding the subclasses of `str` and `float` that a project's files are read into."""
    return str(value) if isinstance(value, str) else float(value)  # type: ignore[arg-type]
