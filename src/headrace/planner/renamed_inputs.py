"""What a table records of its last build, with today's names in place of former ones.

A cursor model has the rows that aged out of each input under the names that they had when it was
last built. That may be several builds and renames ago.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import FormerNames, InputHistory, TableVersion
from headrace.lake.versioning.renames import history_with_names
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.nodes import Node, source_relation
from headrace.pipeline.schema import by_name
from headrace.planner.fingerprints import Fingerprinter, FingerprintSpec


def with_todays_name(
    node: Node, table: TableVersion, spec: FingerprintSpec, fingerprinter: Fingerprinter
) -> TableVersion:
    """A model's name is among the options in its fingerprint, and a new one alone is no change."""
    before, options = table.fingerprint, spec.own.parts[part.OPTIONS]
    if not table.former or not before or before.parts.get(part.OPTIONS) == options:
        return table
    olds = (fingerprinter.of_node(replace(node, name=old.name)) for old in table.former.tables)
    if before.parts.get(part.OPTIONS) not in {each.own.parts[part.OPTIONS] for each in olds}:
        return table
    return replace(table, fingerprint=replace(before, parts=before.parts | {part.OPTIONS: options}))


def with_todays_inputs(
    node: Node,
    table: TableVersion,
    nodes: Mapping[TableName, Node],
    snapshot: Snapshot,
    moving: Mapping[TableName, TableName],
) -> TableVersion:
    """`moving` has the old names, by the new, of the tables that this run renames."""
    if not (progress := table.progress):
        return table
    known, read = progress.inputs.keys() | progress.lookups.keys(), {t.key for t in node.reads}
    former = {name: _former(name, nodes.get(name), snapshot) for name in node.reads}
    keys = {moving[new].key: new.key for new in node.reads if new in moving}
    for name in node.reads:
        if name.key not in known and name.key not in keys.values():
            gone = [key for old in former[name].tables if (key := old.key) in known - read]
            keys |= dict.fromkeys(gone[-1:], name.key)
    # A name that passes from one input to another no longer stands for the first.
    stay = known - (set(keys.values()) - keys.keys())
    inputs = {keys.get(key, key): each for key, each in progress.inputs.items() if key in stay}
    lookups = {keys.get(key, key): each for key, each in progress.lookups.items() if key in stay}
    for name in node.reads:
        if name.key in inputs:
            inputs[name.key] = _with_columns(inputs[name.key], former[name])
    return replace(table, progress=replace(progress, inputs=inputs, lookups=lookups))


def _former(name: TableName, node: Node | None, snapshot: Snapshot) -> FormerNames:
    """What the lake has recorded of an input, and then what its node declares."""
    version = snapshot.get((node and node.origin) or name)
    stored = (version and version.former) or FormerNames()
    if not node:
        return stored
    tables = (*stored.tables, *([node.migration.origin] if node.migration else []))
    return FormerNames(
        tuple(_as_sources(node, tables)) if node.origin else tables,
        (*stored.columns, *node.renamed_columns),
    )


def _as_sources(source: Node, tables: tuple[TableName, ...]) -> Iterator[TableName]:
    """The source may have kept its name, or have been named after its table."""
    for table in tables:
        yield from (source_relation(each, table.name) for each in (source.name, table.name))


def _with_columns(history: InputHistory, former: FormerNames) -> InputHistory:
    for old, new in former.columns:
        has = by_name(history.seen.columns)
        if fold(old) in has and fold(new) not in has:
            history = history_with_names(history, {fold(old): new})
    return history
