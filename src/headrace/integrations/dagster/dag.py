"""The DAG artifact that `headrace compile --dag` writes, indexed by node id."""

import json
from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from headrace.core.errors import ProjectError
from headrace.integrations.dagster.project import PathLike

Entry = Mapping[str, Any]
DagLike = PathLike | Entry


class Dag:
    def __init__(self, given: DagLike) -> None:
        artifact = given if isinstance(given, Mapping) else _read(Path(given))
        if artifact.get("version") != 1:
            raise ProjectError("This is no DAG artifact of version 1. Run headrace compile --dag.")
        nodes = {node["id"]: node for node in artifact["nodes"]}
        #: By the artifact's edges, which leave out the tables that tasks and assets read.
        self.children: dict[str, list[str]] = defaultdict(list)
        #: By the edges, and by each node's `reads`.
        self.parents = {key: list(node.get("reads", ())) for key, node in nodes.items()}
        for edge in artifact["edges"]:
            self.children[edge["from_id"]].append(edge["to_id"])
            self.parents[edge["to_id"]].append(edge["from_id"])
        #: Parents first. Each also has the project's name, for the translator.
        self.nodes: dict[str, Entry] = {
            key: {"project_name": artifact["project_name"], **nodes[key]}
            for key in TopologicalSorter(self.parents).static_order()
        }
        self.checks: dict[str, Entry] = {check["id"]: check for check in artifact["checks"]}

    def loader_of(self, key: str) -> str | None:
        """The loader that fills a managed source."""
        if self.nodes[key]["kind"] != "source":
            return None
        return next((p for p in self.parents[key] if self.nodes[p]["kind"] == "loader"), None)


def _read(path: Path) -> Entry:
    try:
        artifact: Entry = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ProjectError(
            f"Cannot read the DAG artifact {path}: {error}. "
            "Call the project's prepare(), or run headrace compile --dag."
        ) from error
    return artifact
