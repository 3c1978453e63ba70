"""Narrowing a build to what edited models can reach, as the last one left nothing else to run."""

from collections.abc import Collection

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Check, Test
from headrace.planner.scope import Scope


def narrowed(scope: Scope, edited: Collection[str], snapshot: Snapshot) -> Scope:
    """The models of the `edited` files, all that is downstream of them, and the checks on those.

    The tables that they read stand as they are. What has no rows of its own stays in the scope, as
    its readers' fingerprints come from its code.
    """
    reached: set[TableName] = set()
    for table, node in scope.nodes.items():  # In running order.
        is_edited = node.kind == "model" and node.place.path in edited
        if is_edited or not reached.isdisjoint(node.reads):
            reached.add(table)
    checks = tuple(check for check in scope.checks if not reached.isdisjoint(_involved(check)))
    needed = reached.union(*(check.reads for check in checks))
    nodes, standing = {}, dict(scope.standing)
    for table, node in reversed(scope.nodes.items()):
        if table not in needed:
            continue
        if table not in reached and node.writing.holds_rows and (version := snapshot.get(table)):
            standing[table] = version
        else:
            nodes[table] = node
            needed.update(node.reads)
    return replace(scope, nodes=dict(reversed(nodes.items())), checks=checks, standing=standing)


def _involved(check: Check) -> Collection[TableName]:
    """A test also depends on the tables that it mocks, whose columns its fixtures may take."""
    if isinstance(check, Test):
        return (*check.compiled.covers, *check.compiled.nodes)
    return check.reads
