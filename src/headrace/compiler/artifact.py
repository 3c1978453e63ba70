"""The graph as JSON for other tools. The same project gives the same bytes wherever it lies."""

from collections import Counter
from typing import Any

from headrace.graph.code import PythonCode
from headrace.graph.names import TableName, fold
from headrace.graph.nodes import Audit, Check, Graph, Node, Writing
from headrace.graph.schema import Columns, Contract, by_name

Json = dict[str, Any]

_MATERIALIZATIONS = {
    Writing.NONE: "ephemeral",
    Writing.VIEW: "view",
    Writing.TABLE: "table",
    Writing.APPEND: "incremental",
    Writing.OVERWRITE: "incremental",
}


def artifact(graph: Graph, project_name: str) -> Json:
    declared = {node.origin: node.id for node in graph.nodes.values() if node.origin}
    undeclared = _undeclared_sources(graph, set(declared))
    ids = {
        **declared,
        **{table: f"source:{name}" for table, name in undeclared.items()},
        **{table: node.id for table, node in graph.nodes.items()},
    }
    edges = {
        (ids[table], node.id)
        for node in graph.nodes.values()
        for table in node.reads
        if table != node.origin or table in graph.nodes
    }
    nodes = [_node(node, graph) for node in graph.nodes.values()]
    nodes += [
        _identity("source", name, table) | {"columns": _columns(graph.schemas.get(table, ()), None)}
        for table, name in undeclared.items()
    ]
    return {
        "version": 1,
        "project_name": project_name,
        "nodes": sorted(nodes, key=lambda node: (node["kind"] != "source", node["id"])),
        "edges": [{"from_id": start, "to_id": end} for start, end in sorted(edges)],
        "checks": sorted((_check(c, graph, ids) for c in graph.checks), key=lambda c: c["id"]),
    }


def _undeclared_sources(graph: Graph, declared: set[TableName]) -> dict[TableName, str]:
    """The lake tables that are read by their plain names, with a unique name for each."""
    readers: list[Node | Check] = [*graph.nodes.values(), *graph.checks]
    read = dict.fromkeys(table for reader in readers for table in reader.reads)
    tables = [table for table in read if table not in graph.nodes and table not in declared]
    taken = Counter(fold(node.name) for node in graph.nodes.values() if node.kind == "source")
    taken.update(fold(table.name) for table in tables)
    return {table: table.name if taken[fold(table.name)] == 1 else str(table) for table in tables}


def _identity(kind: str, name: str, table: TableName | None) -> Json:
    parts = [table.namespace, table.name] if table else [name]
    return {
        "id": f"{kind}:{name}",
        "kind": kind,
        "name": name,
        "asset_key": parts,
        "target": {
            "database": None,
            "schema": table.namespace if table else None,
            "name": parts[-1],
            "qualified_name": ".".join(parts),
        },
    }


def _node(node: Node, graph: Graph) -> Json:
    is_model = node.kind == "model"
    entry = _identity(node.kind, node.name, node.table if is_model else node.origin)
    entry |= _present(path=node.place.path, description=node.description)
    entry["columns"] = _columns(graph.schemas.get(node.table, ()), node.contract)
    if is_model:
        entry["tags"] = list(node.tags)
        entry["materialization_type"] = _MATERIALIZATIONS[node.writing]
        entry["language"] = "python" if isinstance(node.code, PythonCode) else "sql"
    return entry


def _columns(inferred: Columns, contract: Contract | None) -> list[Json]:
    fields = by_name(contract.fields if contract else ())
    columns = {
        key: _present(name=c.name, type=c.type or None, description=c.doc)
        for key, c in by_name(inferred).items()
    }
    for key, field in fields.items():
        declared = _present(type=field.type, nullable=field.nullable, description=field.doc)
        columns[key] = columns.get(key, {"name": field.name}) | declared
    return list(columns.values())


def _check(check: Check, graph: Graph, ids: dict[TableName, str]) -> Json:
    entry = {
        "id": check.id,
        "kind": "audit" if isinstance(check, Audit) else "expectation",
        "name": check.name,
        "checked_asset_ids": [ids[table] for table in check.reads],
        "path": check.place.path,
    }
    if not isinstance(check, Audit):
        return entry
    return entry | {
        "severity": check.severity,
        "attached_target_name": graph.nodes[check.table].name,
        "attached_column_name": check.column,
    }


def _present(**values: object) -> Json:
    return {key: value for key, value in values.items() if value is not None}
