"""Making code ready just before it runs, after the hooks that come first."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Cancelled, HeadraceError, Place, Problem, ProjectError
from headrace.core.names import TableName, similar_table
from headrace.core.sql_text import SqlText
from headrace.core.volatility import Cause, Volatility
from headrace.pipeline.code import SqlCode
from headrace.pipeline.deferred import DeferredCode, Hook, LiveRun
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.runner.live.model_statements import SkippedByHook
from headrace.runner.live.output_files import OutputFiles
from headrace.runner.live.queries import needs_session, with_session, with_volatility
from headrace.runner.live.session import StatementSession
from headrace.runner.live.tables import LiveTables
from headrace.runner.outputs import Outputs
from headrace.runner.report import problems_in


class LateCode(Struct, frozen=True):
    live: LiveRun
    database: StatementSession
    tables: LiveTables
    outputs: Outputs
    files: OutputFiles
    #: The project's.
    namespace: str
    #: Takes secrets out of a message.
    mask: Callable[[str], str]

    def node(self, node: Node) -> Node:
        """The node as it runs. A view that only this session could read becomes a table."""
        code = self.code(node.code)
        is_view = node.writing is Materialization.VIEW and isinstance(code, SqlCode)
        if is_view and needs_session(code.compiled):
            return replace(node, code=code, writing=Materialization.TABLE)
        if is_view and node.table in code.reads:
            raise ProjectError(f"The view {node.name} reads itself. Make it a table.")
        return replace(node, code=code)

    def code(self, code: Any) -> Any:
        """The code as it runs, with all that it reads made ready."""
        if isinstance(code, DeferredCode):
            self.perform(code.before)
            rendered = code.render(self.live)
            code = self._compiled(rendered) if isinstance(rendered, SqlText) else rendered
        elif isinstance(code, SqlCode):
            code = with_session(code, self.database.names)
        self.prepare(code.reads)
        return self._with_new_files(code) if isinstance(code, SqlCode) else code

    def prepare(self, reads: dict[TableName, Place]) -> None:
        """Make tables readable as they are by now."""
        self.tables.save(reads)
        self.tables.provide(reads)
        for table, place in reads.items():
            if table not in self.outputs.tables:
                near = similar_table(table, self.tables.names, self.namespace)
                raise ProjectError(f"There is no table {table} yet.{near}", place=place)

    def perform(self, hooks: Iterable[Hook]) -> None:
        for hook in hooks:
            try:
                hook.perform(self.live)
            except (Cancelled, SkippedByHook):
                raise
            except Exception as error:
                problems = (
                    Problem(self.mask(f"In {hook.name}: {p.message}"), p.place or hook.place)
                    for p in problems_in(error)
                )
                raise HeadraceError(*problems) from error

    def _with_new_files(self, code: SqlCode) -> SqlCode:
        """The code, reading the files that this run has written in place of the old ones."""
        query = code.compiled
        sql = self.files.redirected(query.sql, [each.pattern for each in query.files])
        if sql == query.sql:
            return code
        code = replace(code, query=self._compiled(SqlText(sql, code.text.start)).compiled)
        return with_volatility(code, [Volatility(Cause.STATEMENT_STATE, "a new file")])

    def _compiled(self, text: SqlText) -> SqlCode:
        code = self.database.compile(text)
        self.prepare(code.reads)
        unknown = (table for table in code.reads if not self.tables.is_fingerprinted(table))
        return with_volatility(code, [Volatility(Cause.INPUT, str(table)) for table in unknown])
