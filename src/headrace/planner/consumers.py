"""A project's exports and exposures, as further nodes of its overview."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from headrace.compiler.export_selection import select_tables
from headrace.core.errors import ProjectError
from headrace.core.names import TableName
from headrace.core.secrets.credentials import without_passwords
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.graph import Graph
from headrace.pipeline.placeholders import with_names
from headrace.pipeline.policies import Materialization
from headrace.project.project import Project


def consumers(
    project: Project, graph: Graph, snapshot: Snapshot | None, ids: dict[TableName, str]
) -> Iterator[dict[str, Any]]:
    """In the shape of the DAG artifact's nodes. `ids` has the id of each table in the graph."""
    config = project.config
    ephemeral = {t for t, node in graph.nodes.items() if node.writing is Materialization.NONE}

    def node(kind: str, name: str, reads: list[TableName]) -> dict[str, Any]:
        found = sorted({ids[table] for table in reads if table in ids})
        return {"id": f"{kind}:{name}", "kind": kind, "name": name, "columns": [], "reads": found}

    for export in config.exports:
        tables = []
        with suppress(ProjectError):  # The compiler warns of it.
            tables = select_tables(
                export.select, export.exclude, config.namespace, snapshot, lambda: graph
            )
        yield node("export", export.name, [t for t in tables if t not in ephemeral]) | {
            "address": shown_address(export.to),
            "facts": {"Selects": " ".join(export.select), "Excludes": " ".join(export.exclude)},
        }
    for exposure in project.exposures:
        yield node("exposure", exposure.name, list(exposure.reads)) | {
            "description": exposure.description,
            "address": exposure.url and shown_address(exposure.url),
            "facts": exposure.facts,
        }


def shown_address(address: str) -> str:
    """Without a login or a query string, either of which may hold a secret."""
    address = without_passwords(with_names(address))
    return re.sub(r"(?<=://).*@|\?.*", "", address) if "://" in address else address
