"""A compiled project that is kept, to answer many questions without compiling again."""

import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.compiler.checked import checked, lacking
from headrace.compiler.summary import plain
from headrace.core.errors import NotFoundError
from headrace.core.names import TableName, fold
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.request import RunRequest
from headrace.workspace.project_identity import identified
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.compiler.lineage.all_traces import AllTraces
    from headrace.compiler.lineage.results import ColumnTrace
    from headrace.compiler.lineage.tracing import Tracer
    from headrace.pipeline.actions import Action
    from headrace.project.project import Project

_MOST_LINES = 2000
_OUTLINE = ("id", "kind", "name", "language", "materialization_type")


class SourceFile(Struct, frozen=True):
    """The file that declares a node, as written."""

    path: str
    line: int
    text: str
    complete: bool


class Overview:
    """Its methods take and give the ids that nodes have in the DAG artifact."""

    def __init__(
        self, project: "Project", graph: Graph | None = None, snapshot: Snapshot | None = None
    ) -> None:
        """Without a compiled graph, it has only the nodes that the project's files declare."""
        from headrace.compiler.artifact import artifact
        from headrace.planner.consumers import consumers, shown_address
        from headrace.project.settings.secrets import masker

        config, self.has_edges = project.config, bool(graph)
        self.graph = graph = graph or Graph({n.table: _alone(n) for n in project.nodes}, ())
        #: Hides the project's secrets in a text.
        self.mask = masker(project)
        self.dag: dict[str, Any] = msgspec.to_builtins(artifact(graph, config.name), enc_hook=plain)
        self.problems = (*graph.problems, *lacking(graph, "warning"))
        self.nodes: dict[str, dict[str, Any]] = {node["id"]: node for node in self.dag["nodes"]}
        self._root, self._tracing = config.root, threading.Lock()
        own: dict[TableName, Node | Action] = {**graph.nodes, **graph.actions}
        self._places = {each.id: each.place for each in own.values()}
        self._ids = {
            TableName(node["target"]["schema"], node["target"]["name"]): key
            for key, node in self.nodes.items()
            if node["kind"] == "source" and node["target"]["schema"]
        } | {table: each.id for table, each in own.items()}
        self._places |= {f"exposure:{each.name}": each.place for each in project.exposures}
        for loader in graph.loaders.values():
            if loader.load and (feed := loader.load.feed):
                facts = {"Table there": feed.table, "Sheet": feed.sheet}
                told = {"address": self.mask(shown_address(feed.address)), "facts": facts}
                self.nodes[loader.id] = self.nodes[loader.id] | told
        self.nodes |= {each["id"]: each for each in consumers(project, graph, snapshot, self._ids)}

    def outline(self) -> dict[str, Any]:
        """What a drawing needs. An edge is marked if it leads to what only reads a table."""
        nodes = self.nodes.values()
        edges = [(edge["from_id"], edge["to_id"], False) for edge in self.dag["edges"]]
        edges += [(read, node["id"], True) for node in nodes for read in node.get("reads", ())]
        return {
            "nodes": [{key: node[key] for key in _OUTLINE if key in node} for node in nodes],
            "edges": edges if self.has_edges else None,
        }

    @cached_property
    def _tracer(self) -> "Tracer":
        from headrace.compiler.lineage.tracing import Tracer

        return Tracer(self.graph, self._root)

    def node(self, key: str) -> dict[str, Any]:
        if key not in self.nodes:
            raise NotFoundError(f'The project has no node "{key}".')
        return self.nodes[key]

    def select(self, selector: str) -> list[str]:
        """The nodes that `--select` would give."""
        from headrace.planner.selection import select

        return sorted(
            {self._ids[t] for t in select(self.graph, [selector], ())} & self.nodes.keys()
        )

    def code(self, key: str) -> SourceFile | None:
        """None for a lake table that the project only reads, and for a file that is gone."""
        if place := self._places.get(key):
            with (
                suppress(OSError),
                (self._root / place.path).open(encoding="utf-8-sig", errors="replace") as file,
            ):
                text = "".join(islice(file, place.line + _MOST_LINES))
                return SourceFile(place.path, place.line, text, not file.read(1))
        return None

    def trace(self, key: str, column: str, seconds: float = math.inf) -> "ColumnTrace":
        """What a column comes from and goes into. If time runs out, the next call gets further."""
        from headrace.compiler.lineage.results import column_trace

        name, tables = self.node(key)["name"], [t for t, each in self._ids.items() if each == key]
        with self._tracing:  # A server's threads share the tracer's indexes.
            if not any(self._tracer.may_have(table, fold(column)) for table in tables):
                raise NotFoundError(f'{name} has no column "{column}".')
            return column_trace(self._tracer, tables, column, self._id_of, seconds)

    def all_traces(self) -> "AllTraces":
        from headrace.compiler.lineage.all_traces import all_traces

        return all_traces(self._tracer, self._id_of)

    def _id_of(self, table: TableName) -> str:
        return self._ids.get(table) or f"source:{table}"


def overviews(workspace: Workspace, request: RunRequest, drafts: bool) -> Iterator[Overview]:
    """With `drafts`, two quicker ones come first: the nodes alone, then with edges."""
    from headrace.project.loading import load_project

    config = workspace.config(request, needs_project=True)
    with workspace.lake(config) as lake:
        snapshot = workspace.start_of(config, lake, request.branch)
        project = load_project(identified(config, lake), request.parameters)
        if drafts:
            yield Overview(project)
            yield Overview(project, checked(project, snapshot, sql_analysis=False), snapshot)
        yield Overview(project, checked(project, snapshot), snapshot)


def _alone(node: Node) -> Node:
    """Without the inputs that a Python function names, as only the compiler resolves them."""
    code = node.code
    return replace(node, code=replace(code, inputs=())) if isinstance(code, PythonCode) else node
