"""The DAG artifact: the graph as JSON for other tools. It holds no absolute path or time."""

from collections import Counter
from typing import Any

from headrace.core.names import TableName, fold
from headrace.core.secrets.masking import without_values
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Audit, Check, Freshness, SameRows, Test
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Column, Columns, Contract, by_name
from headrace.pipeline.scripted import Scripted
from headrace.pipeline.updates import Custom, History

Json = dict[str, Any]

_MATERIALIZATIONS = {
    Materialization.NONE: "ephemeral",
    Materialization.VIEW: "view",
    Materialization.TABLE: "table",
    Materialization.APPEND: "incremental",
    Materialization.OVERWRITE: "incremental",
    Materialization.UPDATE: "incremental",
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
    checks = [_check(c, graph, ids) for c in graph.checks if not isinstance(c, Freshness)]
    ids |= {key: action.id for key, action in graph.actions.items()}
    for action in graph.actions.values():
        (checks if action.kind == "check" else nodes).append(_action(action, ids))
        edges |= {(ids[key], action.id) for key in action.after if action.kind != "check"}
        edges |= {(action.id, ids[action.source])} if action.source else set()
    return {
        "version": 1,
        "project_name": project_name,
        "nodes": sorted(nodes, key=lambda node: (node["kind"] != "source", node["id"])),
        "edges": [{"from_id": start, "to_id": end} for start, end in sorted(edges)],
        "checks": sorted(checks, key=lambda check: check["id"]),
    }


def _undeclared_sources(graph: Graph, declared: set[TableName]) -> dict[TableName, str]:
    """The lake tables that are read by their plain names, with a unique name for each."""
    read = dict.fromkeys(table for reader in graph.readers for table in reader.reads)
    tables = [table for table in read if table not in graph.nodes and table not in declared]
    taken = Counter(fold(node.name) for node in graph.nodes.values() if node.kind == "source")
    taken.update(fold(table.name) for table in tables)
    return {table: table.name if taken[fold(table.name)] == 1 else str(table) for table in tables}


def _identity(kind: str, name: str, table: TableName | None) -> Json:
    parts = [table.namespace, table.name.removesuffix("()")] if table else [name]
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
    entry = _identity(node.kind, node.name, node.origin if node.kind == "source" else node.table)
    entry |= _present(
        path=node.place.path, description=node.description, meta=node.properties.get("meta")
    )
    if node.kind != "source":
        entry["tags"] = list(map(without_values, node.tags))
    if routine := node.routine:
        return entry | {
            "language": "python" if routine.python else "sql",
            "return_kind": "table" if routine.is_table else "scalar",
            "arguments": _columns(routine.arguments, None),
            "columns": _columns(routine.returns if routine.is_table else (), None),
        }
    entry["columns"] = _columns(graph.schemas.get(node.table, ()), node.contract)
    if node.kind == "model":
        entry["materialization_type"] = _materialization(node)
        entry["language"] = "python" if isinstance(node.code, PythonCode) else "sql"
    return entry


def _action(action: Action, ids: dict[TableName, str]) -> Json:
    told = (
        _present(path=action.place.path, description=action.description, tags=list(action.tags))
        | action.properties
    )
    if action.kind == "check":
        about = [ids[key] for key in action.after]
        return {
            "id": action.id,
            "kind": "python_check",
            "name": action.name,
            "checked_asset_ids": about,
            "severity": action.severity,
        } | told
    entry = _identity(action.kind, action.name, action.load.table if action.load else None)
    reads = sorted(ids[table] for table in action.reads)
    return entry | {"asset_key": [action.kind, action.name], "columns": [], "reads": reads} | told


def _materialization(node: Node) -> str:
    if isinstance(node.update, Scripted):
        return node.update.kind
    if isinstance(node.update, Custom):
        return node.update.name
    return "snapshot" if isinstance(node.update, History) else _MATERIALIZATIONS[node.writing]


def _columns(inferred: Columns, contract: Contract | None) -> list[Json | Column]:
    """There may be a hundred thousand. One with only a name and a type is encoded as it is."""
    columns: dict[str, Json | Column] = {
        fold(c.name): c if c.type and c.doc is None and not c.date64 else _column(c)
        for c in inferred
    }
    for key, field in by_name(contract.fields if contract else ()).items():
        found = columns.get(key, {"name": field.name})
        declared = _present(type=field.type, nullable=field.nullable, description=field.doc)
        columns[key] = (_column(found) if isinstance(found, Column) else found) | declared
    return list(columns.values())


def _column(column: Column) -> Json:
    return _present(name=column.name, type=column.type or None, description=column.doc)


def _check(check: Check, graph: Graph, ids: dict[TableName, str]) -> Json:
    checked = check.compiled.subjects if isinstance(check, Test) else check.reads
    entry = {
        "id": check.id,
        "kind": check.id.partition(":")[0],
        "name": check.name,
        "checked_asset_ids": [ids[table] for table in checked],
        "path": check.place.path,
    }
    if isinstance(check, Audit):
        return entry | _present(
            severity=check.severity,
            attached_target_name=graph.nodes[check.table].name if check.table else None,
            attached_column_name=check.column,
        )
    if not isinstance(check, Test):
        return entry
    if check.kind == "sql_test":
        return entry | {"mode": check.mode}
    return entry | {
        "assertion_names": [each.name for each in check.compiled.checks if isinstance(each, Audit)],
        "expected_model_names": [
            each.name for each in check.compiled.checks if isinstance(each, SameRows)
        ],
        "fixture_refs": list(check.compiled.fixtures),
    }


def _present(**values: object) -> Json:
    return {key: value for key, value in values.items() if value is not None}
