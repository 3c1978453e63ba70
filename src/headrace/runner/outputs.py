"""The results of a run's nodes so far, as their readers see them."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.objects import ArrowTable, Result, TableVersion
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.env_vars import resolved
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.planner.external_files import Listing
from headrace.planner.fingerprints import FingerprintSpec
from headrace.planner.plan import identity

if TYPE_CHECKING:
    from headrace.increments.inputs import Changes


class Outputs:
    """A node's entry is written once, before anything that reads it starts."""

    def __init__(self, standing: dict[TableName, TableVersion]) -> None:
        self.standing = standing
        self.tables: dict[TableName, TableVersion | ArrowTable] = dict(standing)
        #: The SQL of sources and ephemeral models, for the views that must carry it.
        self.queries: dict[TableName, Query] = {}
        self._identities: dict[TableName, str | None] = {
            table: version.content for table, version in standing.items()
        }
        #: For what has no rows of its own, the `inputs` that its readers get from it.
        self._inputs: dict[TableName, dict[str, str]] = {}
        self._files: dict[TableName, set[Listing]] = {}
        #: The ephemeral models that run Python. What that reads is tracked only as they run whole.
        self._with_python: set[TableName] = set()
        #: The changes of tables that the session has found so far.
        self.changes: Changes = {}

    def identity(self, table: TableName) -> str | None:
        return self._identities.get(table)

    def definition(self, table: TableName) -> Query | None:
        """The query of a source, a view, a function or an ephemeral model of SQL alone."""
        if table in self._with_python:
            return None
        if table in self.queries:
            return self.queries[table]
        found = self.tables.get(table)
        return resolved(found.view) if isinstance(found, TableVersion) and found.view else None

    def stored(self, table: TableName) -> TableVersion | None:
        """A table whose rows are in the lake."""
        found = None if table in self._inputs else self.tables.get(table)
        return found if isinstance(found, TableVersion) and not found.view else None

    def fingerprint(self, spec: FingerprintSpec) -> Fingerprint:
        return spec.fingerprint(self._identities)

    def add(
        self, node: Node, spec: FingerprintSpec, fingerprint: Fingerprint, result: Result | None
    ) -> None:
        if result:
            self.tables[node.table] = result.table
            is_ephemeral = node.writing is Materialization.NONE and node.table not in self.standing
            if is_ephemeral and isinstance(node.code, SqlCode):
                self.queries[node.table] = replace(node.code.compiled, selects=result.selects)
        if not node.writing.holds_rows:
            self._with_python.update([node.table] if spec.scripts else [])
            self._files[node.table] = self.files_of(spec)
            self._inputs[node.table] = self.inputs_of(node)
            stored = self.standing.get(node.table) or (result and result.table)
            is_stored = node.writing is Materialization.VIEW or node.table in self.standing
            if is_stored and isinstance(stored, TableVersion):
                self._inputs[node.table] |= {node.table.key: stored.content}
        self._identities[node.table] = identity(node, fingerprint, result)

    def put(self, name: TableName, version: TableVersion | None) -> None:
        """A table that no step provides: one that the plan did not foresee, or a statement's."""
        for known in (self.tables, self.queries, self._inputs, self._files, self._identities):
            known.pop(name, None)
        if version:
            self.tables[name] = version
            self._identities[name] = None if version.view else version.content

    def outdate_readers(self, name: TableName) -> None:
        """The views over a table that has changed no longer have the rows of their fingerprints."""
        self._identities |= {view: None for view, read in self._inputs.items() if name.key in read}

    def inputs_of(self, node: Node) -> dict[str, str]:
        """The content of each name of the lake that a node reads, however indirectly."""
        found: dict[str, str] = {}
        for table in node.reads:
            own = {table.key: self._identities[table] or ""}
            found |= self._inputs.get(table, own)
        return found

    def stored_under(self, node: Node) -> dict[TableName, TableVersion]:
        """The tables with files that a node reads, itself or through views."""
        found: dict[TableName, TableVersion] = {}
        pending = list(node.reads)
        while pending:
            name = pending.pop()
            if name not in found and isinstance(table := self.tables.get(name), TableVersion):
                found[name] = table
                if view := table.view:
                    queries = (view, *(query for _, query in view.inlined))
                    pending += (each for query in queries for each in query.reads)
        return {name: table for name, table in found.items() if not table.view}

    def has_new_rows_for(self, node: Node, built: TableVersion) -> bool:
        """Whether a table that no model makes has changed since a node was built on it."""
        return any(
            built.inputs.get(name.key, table.content) != table.content
            for name, table in self.stored_under(node).items()
            if name in self.standing and not table.fingerprint
        )

    def files_of(self, spec: FingerprintSpec) -> set[Listing]:
        """The outside files that it reads, also through the views and ephemeral models under it."""
        return set(spec.files).union(*(self._files.get(table, ()) for table in spec.reads))
