"""A session for `plan`, which binds queries to the tables' columns and reads no rows."""

from collections.abc import Callable

from headrace.core.names import TableName
from headrace.engine.session import Relation, Session
from headrace.increments.state import Files, Glob
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.env_vars import resolved
from headrace.pipeline.schema import Columns
from headrace.planner.plan import Plan
from headrace.sql.reads import FileScan, SourceRead


class PlanSession(Session):
    def __init__(
        self, plan: Plan, lake: Lake | None, previous: Callable[[TableName], TableVersion | None]
    ) -> None:
        """`previous` gives a table as it is before the build."""
        config = plan.project.config
        super().__init__(lake, self._relation, config.root, config.timezone)
        self._plan, self._previous = plan, previous
        self._listings = {(f.root, f.pattern): f for s in plan.steps.values() for f in s.spec.files}
        self.configured(config.duckdb)

    def columns_of(self, read: SourceRead) -> Columns:
        from headrace.increments.inputs import whole_scan

        if isinstance(source := read.source, FileScan):
            return self.describe(whole_scan(self, source)).columns
        return self.describe(f"FROM {self.mount(source)}").columns

    def input_now(self, name: TableName | Glob) -> TableVersion | Files | None:
        if not isinstance(name, Glob):
            return self._previous(name)
        root = self.lake.project_folder(name.folder) if name.folder else self.root
        listing = self._listings.get((root, name.pattern))
        return Files.of(listing.versions if listing else {}, root)

    def definition(self, name: TableName) -> Query | None:
        if (version := self._plan.standing.get(name)) or not (step := self._plan.steps.get(name)):
            return resolved(version.view) if version and version.view else None
        code = None if step.node.writing.holds_rows or step.spec.scripts else step.node.code
        return code.compiled if isinstance(code, SqlCode) else None

    def _relation(self, name: TableName) -> Relation | None:
        if query := self.definition(name):
            return query.routine
        table = self._previous(name)
        return self._plan.graph.schemas.get(name) or (table.columns if table else None)
