"""Carrying out `migrate_from` and `renamed_from`.

A build renames first, in a draft commit, and plans on that. So a renamed table is to all other code
one that always had its name, and the rename is published with the build or not at all.

The options stay in the files. Each table records those that it was built under, and they then have
no more effect on it, even where a new model or column has taken the old name.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.discards import DiscardGuard
from headrace.core.errors import Problem, ProjectError
from headrace.core.names import TableName, fold
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import FormerNames, Owner, TableVersion
from headrace.lake.versioning.commits import Changes, CommitMetadata, stage
from headrace.lake.versioning.irreplaceable_rows import holds_history
from headrace.lake.versioning.renames import moved, with_column_names
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.nodes import Migration, Node
from headrace.pipeline.renames import Rename
from headrace.pipeline.schema import by_name
from headrace.pipeline.updates import History
from headrace.planner.fingerprints import snapshot_key


class Renames(Struct, frozen=True):
    """The renames of one run."""

    #: The nodes that declare any, whether or not those are still to be made.
    declared: Sequence[Node] = ()
    #: By new name, the old names of the tables that move.
    origins: dict[TableName, TableName] = {}
    changes: Changes = {}
    made: tuple[Rename, ...] = ()
    #: What stops a build that writes the table.
    refusals: tuple[Problem, ...] = ()

    def applied(self, base: Snapshot) -> Snapshot:
        note = CommitMetadata("Rename", draft=True)
        return stage(base, self.changes, note) if self.changes else base

    def within(self, tables: Collection[TableName]) -> list[Node]:
        """The nodes whose renames a run must make if it writes or reads these tables."""
        names, found = set(tables), dict[TableName, Node]()
        while more := [
            n for n in self.declared if n.table not in found and not names.isdisjoint(_names(n))
        ]:
            found |= {node.table: node for node in more}
            names.update(*map(_names, more))
        return list(found.values())

    def recorded(self, changes: Changes, base: Snapshot, start: Snapshot) -> Changes:
        """A run's changes to `start`, as changes to `base` that carry their former names."""
        result: dict[TableName, TableVersion | None] = {}
        for table, version in {**self.changes, **changes}.items():
            former = version and self._former(table, start.get(table))
            if version and version.former != former:
                version = replace(version, former=former)
            if not former or version != base.get(table):
                result[table] = version
        return result

    def _former(self, table: TableName, current: TableVersion | None) -> FormerNames | None:
        former = (current and current.former) or FormerNames()
        settled, columns = list(former.settled), list(former.columns)
        for node in self.declared:
            if node.migration and table in _names(node):
                settled.append(_names(node))
            if table == node.stored_table:
                columns += [each for each in node.renamed_columns if each not in columns]
        former = FormerNames(former.tables, tuple(columns), tuple(dict.fromkeys(settled)))
        return None if former == FormerNames() else former


def find_renames(
    nodes: Sequence[Node],
    declared: Iterable[Node],
    base: Snapshot | None,
    owner: Owner,
    guard: DiscardGuard,
) -> Renames:
    """What the `declared` ones, among the project's `nodes`, have left to rename in a commit."""
    declared = (_following_target(node, nodes, base, owner) for node in declared)
    declared = [n for n in declared if (n.migration or n.renamed_columns) and n.stored_table]
    if not declared or not base:
        return Renames(declared)
    written = {node.stored_table for node in nodes}
    moving = _moving(declared, base, owner, written)
    changes: dict[TableName, TableVersion | None] = dict.fromkeys(moving.values())
    made, refusals = list[Rename](), list[Problem]()
    for node in declared:
        table = _names(node)[-1]
        version = None if table in moving.values() else base.get(table)
        if (origin := moving.get(table)) and (old := base.get(origin)):
            refusals += _overwrites(node, version, owner, guard) if version else ()
            changes[table] = version = moved(old, origin)
            made.append(Rename(str(table), str(origin), str(table)))
        if version and _keeps_rows(node, version):
            try:
                pairs = list(_due_columns(node, version))
            except ProjectError as error:
                refusals += error.problems
                continue
            if pairs:
                changes[table] = _with_columns(node, version, pairs)
                made += [Rename(str(table), old, new, is_column=True) for old, new in pairs]
    return Renames(declared, moving, changes, tuple(made), tuple(refusals))


def missing_origins(nodes: Iterable[Node], start: Snapshot | None) -> Iterator[Problem]:
    """For a target that requires them: the renames that find neither name, once all are made."""
    advice = 'To go on without it, set the target\'s missing_migration_origin to "allow".'
    for node in nodes:
        table = start.get(_names(node)[-1]) if start else None
        if not table and node.migration:
            message = f"There is no {node.migration.origin} to migrate from. {advice}"
            yield Problem(message, node.migration.place)
        for old, new in node.renamed_columns if table and _keeps_rows(node, table) else ():
            if table and fold(new) not in by_name(table.columns):
                yield Problem(f'There is no column "{old}" to rename. {advice}', node.place)


def _following_target(
    node: Node, nodes: Sequence[Node], base: Snapshot | None, owner: Owner
) -> Node:
    """A table that was built before its target overrode its `schema` moves with its model."""
    if not (base and node.overridden) or node.migration or base.entry(node.table):
        return node
    old = base.entry(node.overridden)
    if not old or old.owner != owner or any(each.stored_table == old.name for each in nodes):
        return node
    return replace(node, migration=Migration(old.name, node.place))


def _keeps_rows(node: Node, table: TableVersion) -> bool:
    return bool(node.update or node.writing.accumulates or node.load) and not table.view


def _names(node: Node) -> tuple[TableName, ...]:
    """The old name of its table, if it declares one, and the new."""
    assert node.stored_table
    return (node.migration.origin, node.stored_table) if node.migration else (node.stored_table,)


def _moving(
    declared: Sequence[Node], base: Snapshot, owner: Owner, written: Collection[TableName | None]
) -> dict[TableName, TableName]:
    def is_settled(version: TableVersion | None, names: tuple[TableName, ...]) -> bool:
        return bool(version and version.former and names in version.former.settled)

    moving: dict[TableName, TableName] = {}
    for names in (_names(node) for node in declared if node.migration):
        old, new = map(base.get, names)
        # Another target's table, or another --namespace's, is for that one's build to move.
        is_siblings = (
            old and old.owner and old.owner.project == owner.project and old.owner != owner
        )
        is_new_use = is_settled(old, names) and (new or names[0] in written)
        if old and not (is_siblings or is_new_use or is_settled(new, names)):
            moving[names[1]] = names[0]
    # A table that can be built again is not worth replacing another for.
    while needless := [
        new
        for new, old in moving.items()
        if base.entry(new) and new not in moving.values() and old not in moving
        if (version := base.get(old)) and not holds_history(version)
    ]:
        moving = {new: old for new, old in moving.items() if new not in needless}
    return moving


def _overwrites(
    node: Node, version: TableVersion, owner: Owner, guard: DiscardGuard
) -> Sequence[Problem]:
    """What stands against moving a table onto the one that has its new name."""
    assert node.migration
    old, new = _names(node)
    cause = f"{node.name} migrates from {old}, but {new} exists already."
    if not owner.matches(version.owner):
        advice = "It is not this project's. Rename it or drop it first, or choose another name."
        return [Problem(f"{cause} {advice}", node.migration.place)]
    if node.migration.force or not holds_history(version):
        return []
    cause += f" Remove migrate_from, or let {old} replace it."
    return guard.check(new, version.rows, cause, node.migration.place)


def _due_columns(node: Node, version: TableVersion) -> Iterator[tuple[str, str]]:
    has, settled = by_name(version.columns), version.former.columns if version.former else ()
    for old, new in node.renamed_columns:
        if fold(old) in has and fold(new) not in has:
            yield old, new
        elif fold(old) in has and (old, new) not in settled:
            raise ProjectError(
                f'"{new}" is renamed from "{old}", but {node.stored_table} has both columns. '
                f'Remove renamed_from, or first go back to before "{new}" came, with `headrace '
                f"table revert {node.stored_table} --from REF`.",
                place=node.place,
            )


def _with_columns(
    node: Node, version: TableVersion, pairs: Sequence[tuple[str, str]]
) -> TableVersion:
    version = with_column_names(version, {fold(old): new for old, new in pairs})
    former = version.former or FormerNames()
    columns = (*(each for each in former.columns if each not in pairs), *pairs)
    version = replace(version, former=replace(former, columns=columns))
    if isinstance(node.update, History) and (before := version.fingerprint):
        key, back = node.update.unique_key, {fold(new): old for old, new in pairs}
        if before.parts.get(part.SNAPSHOT) == snapshot_key(back.get(fold(c), c) for c in key):
            parts = before.parts | {part.SNAPSHOT: snapshot_key(key)}
            version = replace(version, fingerprint=replace(before, parts=parts))
    return version
