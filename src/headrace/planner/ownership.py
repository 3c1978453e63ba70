"""Who owns a table: a project never writes over another project's, nor over an imported one."""

from collections.abc import Collection, Mapping, Sequence

from headrace.core.errors import Problem, ProjectError, counted, did_you_mean
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Owner
from headrace.lake.versioning.irreplaceable_rows import holds_history
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.planner.scope import Scope


def adopted(
    scope: Scope,
    actions: Sequence[Action],
    snapshot: Snapshot | None,
    owner: Owner,
    adopt: Sequence[str],
    strays: Collection[str],
    origins: Mapping[TableName, TableName],
) -> list[TableName]:
    """The tables that this run takes over. Raises for each that `--adopt` does not name.

    `strays` need no `--adopt`: this project may have written those versions under another name.
    `origins` are the old names of the tables that the run renames.
    """
    models: dict[TableName, Node | Action] = {
        t: node for t, node in scope.nodes.items() if node.kind != "source"
    }
    models |= {action.load.table: action for action in actions if action.load}
    spellings = {fold(s): t for t, node in models.items() for s in (t.name, node.name, str(t))}
    problems = [
        Problem(f'--adopt: This run builds no model "{name}".{did_you_mean(name, spellings)}')
        for name in adopt
        if fold(name) not in spellings
    ]
    allowed = {spellings.get(fold(name)) for name in adopt}
    taken = []
    for table, node in models.items():
        entry = snapshot and snapshot.entry(table)
        if not entry or owner.matches(entry.owner):
            continue
        taken.append(table)
        if table not in allowed and entry.version not in strays:
            whose = f"belongs to {entry.owner}" if entry.owner else "was imported"
            advice = "Rename the model"
            other = entry.owner
            if other and other.project == owner.project and other.target and owner.target:
                advice = (
                    "Both targets write this one table. Let the model take its target's `schema`, "
                    'or give it one from a variable of each target, as in `schema "marts_${env}"`'
                )
            elif other and owner.project.startswith(f"{other.project} #"):
                advice = f'If that is this one, set name = "{other.project}". Else rename the model'
            message = (
                f"Naming conflict: {node.name} is defined both here and in the lake, where {table} "
                f"{whose}. {advice}, or take the table over with "
                f"`build --adopt {node.name}`."
            )
            version = snapshot and snapshot.version(entry)
            if table in origins:
                message = (
                    f"{node.name} migrates from {origins[table]}, which {whose}. Take that table "
                    f"over with `build --adopt {node.name}`."
                )
            elif version and holds_history(version):
                rows = counted(version.rows or 0, "row")
                message += f" Only the lake holds its {rows}, and replacing the table drops them."
            problems.append(Problem(message, node.place))
    if problems:
        raise ProjectError(*problems)
    return taken


def orphans(graph: Graph, snapshot: Snapshot | None, owner: Owner) -> list[TableName]:
    """The owner's tables that no model stores any more."""
    stored = {
        table for table, node in graph.nodes.items() if node.writing is not Materialization.NONE
    }
    stored.update(graph.loaders)
    entries = snapshot.entries() if snapshot else []
    return [entry.name for entry in entries if entry.owner == owner and entry.name not in stored]
