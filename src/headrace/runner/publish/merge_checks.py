"""The parts of a merge that read rows: comparing two tables, and running recorded checks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from headrace.core.errors import Cancelled, HeadraceError
from headrace.core.names import TableName
from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import TableVersion
from headrace.lake.format.records import StoredCheck
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    from headrace.engine.session import Session
    from headrace.runner.publish.recorded_checks import Definition


class QueryRowChecker:
    """DuckDB is imported within its methods, as most merges never call them."""

    def __init__(self, lake: Lake, config: Config) -> None:
        self._lake, self._root = lake, config.root

    def equal_rows(self, a: TableVersion, b: TableVersion) -> bool:
        from headrace.checks.equality import have_equal_rows
        from headrace.engine.session import Session

        with (
            self._lake.storage.scratch() as scratch,
            Session(self._lake, lambda _: None, self._root, scratch=scratch).recycled() as session,
        ):
            return have_equal_rows(session, a, b)

    def check_failure(self, check: StoredCheck, commit: Snapshot) -> str | None:
        from headrace.runner.publish.recorded_checks import Definition

        try:
            definition = decode(check.definition, Definition)
        except msgspec.DecodeError:
            return f"only a build can run the {check.title} on the combined tables"
        try:
            finding = self._finding(definition, commit)
        except Cancelled:
            raise
        except HeadraceError as error:
            finding = str(error)
        return finding and f"the combined tables fail the {check.title}. {finding}"

    def _finding(self, definition: "Definition", commit: Snapshot) -> str | None:
        from headrace.engine.session import Session
        from headrace.runner.checks import Checker
        from headrace.runner.outputs import Outputs
        from headrace.runner.python_calls import PythonCaller
        from headrace.workers import environments
        from headrace.workers.pool import WorkerPool
        from headrace.workers.udfs import UdfCaller

        check = definition.check()
        if definition.expectation and (environment := definition.expectation.code.environment):
            environments.prepare({environment: check.place}, _ignore)
        views: dict[TableName, TableVersion] = {}

        def table(name: TableName) -> TableVersion | None:
            return views.get(name) or commit.get(name)

        lake, root, zone = self._lake, self._root, definition.timezone
        with (
            lake.storage.scratch() as scratch,
            WorkerPool(zone) as pool,
            Session(
                lake, table, root, zone, scratch, None, UdfCaller(pool, root, _ignore)
            ) as session,
        ):
            if definition.duckdb:
                session.configured(definition.duckdb)
            for name, view in _views(session, definition):
                views[name] = view
            outputs = Outputs({name: found for name in check.reads if (found := table(name))})
            functions = PythonCaller(definition.parameters, session, outputs, pool, ())
            verdict = Checker(session, outputs, functions, definition.strict).verdict(
                check, _ignore
            )
        return verdict.finding if verdict.status == "failed" else None


def _views(
    session: "Session", definition: "Definition"
) -> Iterator[tuple[TableName, TableVersion]]:
    """A view for each ephemeral query. Each must be readable before the next is asked for."""
    from headrace.write.contracts import shape
    from headrace.write.schemas import new_schema

    for name, query, contract in definition.ephemeral:
        rows = session.describe(f"FROM {session.definitions.view(query)}")
        fit = shape(str(name), rows.columns, contract)
        view = msgspec.structs.replace(query, selects=(fit.select,) if fit.select else ())
        yield name, TableVersion(new_schema(fit.columns), view=view)


def _ignore(line: str) -> None:
    """What a check prints was shown when its project was built."""
