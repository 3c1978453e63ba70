"""Which tables an export's selectors name: the project's nodes, and the lake's other tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from headrace.core.errors import ProjectError
from headrace.core.names import TableName, fold
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.graph import Graph
from headrace.pipeline.selectors import Selectable, Selector

#: A node is known by its table, and a table of the lake by each way to spell it.
_Key = TableName | str


def select_tables(
    select: Sequence[str],
    exclude: Sequence[str],
    namespace: str,
    snapshot: Snapshot | None,
    graph: Callable[[], Graph],
) -> list[TableName]:
    """In order of name. Some may not be in the lake, such as ephemeral or unbuilt models.

    `graph` is called only if a selector is more than the name of a table in the lake.
    """

    def tables_of(selectors: Sequence[str]) -> set[TableName]:
        named = {each: _named_table(each, namespace, snapshot) for each in selectors}
        rest = [each for each, table in named.items() if not table]
        found = _matching(rest, namespace, snapshot, graph()) if rest else set()
        return found.union(filter(None, named.values()))

    return sorted(tables_of(select) - tables_of(exclude), key=lambda table: table.key)


def _named_table(text: str, namespace: str, snapshot: Snapshot | None) -> TableName | None:
    with suppress(ProjectError):
        if snapshot and (entry := snapshot.entry(TableName.parse(text, namespace))):
            return entry.name
    return None


def _matching(
    selectors: Sequence[str], namespace: str, snapshot: Snapshot | None, graph: Graph
) -> set[TableName]:
    items: dict[_Key, Selectable] = {}
    tables: dict[_Key, TableName] = {}
    parents: dict[_Key, list[_Key]] = {}
    children: defaultdict[_Key, list[_Key]] = defaultdict(list)
    for table, node in graph.nodes.items():
        items[table] = Selectable(node.kind, node.name, str(table), node.tags, node.place.path)
        tables[table] = node.origin or table
        parents[table] = [read if read in graph.nodes else read.key for read in node.reads]
        for parent in parents[table]:
            children[parent].append(table)
    stored = [entry.name for entry in snapshot.entries()] if snapshot else []
    origins = [node.origin for node in graph.nodes.values() if node.origin]
    for table in (*stored, *origins):
        is_default = fold(table.namespace) == fold(namespace)
        for spelling in (table.key, *([fold(table.name)] if is_default else [])):
            items[spelling], tables[spelling] = Selectable("table", spelling, "", (), ""), table
    keys = Selector(items, parents, children).select(selectors, ())
    return {tables[key] for key in keys if key in tables and not tables[key].is_function}
