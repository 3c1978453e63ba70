"""Running a model's hooks, and a materialization that writes the model's table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.checks.audits import query_of
from headrace.checks.samples import too_few_samples
from headrace.core.errors import DataError, Place
from headrace.core.names import TableName, fold
from headrace.core.secrets.masking import in_all_text
from headrace.core.sql_text import SqlText
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.engine.spelling import plain_name
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.checks import Audit, given_name
from headrace.pipeline.code import Query, Script, SqlCode
from headrace.pipeline.deferred import Hook, LiveRun
from headrace.pipeline.hooks import ModelHook, Phase
from headrace.pipeline.nodes import Node
from headrace.pipeline.placeholders import RUN_ID
from headrace.pipeline.schema import by_name
from headrace.pipeline.updates import Custom
from headrace.planner.plan import Plan, Step
from headrace.runner.contexts import Answers, about_run, answering
from headrace.runner.executor import NodeExecutor
from headrace.runner.live.session import StatementSession
from headrace.runner.live.tables import LiveTables
from headrace.runner.python_calls import showing
from headrace.workers.calls import call
from headrace.workers.child.protocol import Answer, Request
from headrace.workers.pool import WorkerPool
from headrace.write import writes

_OUTCOMES = {"passed": "pass", "warned": "warn", "failed": "error"}


class SkippedByHook(Exception):
    """A hook returned `ctx.skip(...)`. The message is its reason."""


class StatementRunner(Struct, frozen=True):
    plan: Plan
    live: LiveRun
    session: Session
    database: StatementSession
    tables: LiveTables
    pool: WorkerPool
    executor: NodeExecutor
    #: Makes tables readable as they are by now.
    prepare: Callable[[dict[TableName, Place]], None]

    def hooks(self, node: Node, phase: Phase) -> tuple[Hook, ...]:
        own = self.plan.graph.statements.get(node.id)
        return tuple(
            Hook(hook.call.label, hook.place, partial(self._perform, node, hook))
            for hook in (own.hooks if own else ())
            if hook.call.phase == phase
        )

    def materialize(self, step: Step) -> TableVersion:
        """The model's table, once its materialization has written it."""
        node, tables, custom = step.node, self.tables, step.node.update
        assert isinstance(custom, Custom)
        self._mount(node.reads)
        exists, asked = tables.has(node.table), self.live.request.full_refresh
        fields = node.contract.fields if node.contract else ()
        about = {
            "kind": "materialization",
            "name": custom.name,
            "namespace": node.table.namespace,
            "sql": self.plan.graph.statements[node.id].template,
            "config": in_all_text(self._with_run_id, custom.config),
            "placeholders": custom.defaults,
            "unique_key": node.properties.get("unique_key", ()),
            "declared_columns": [(field.name, field.type) for field in fields if field.type],
            "is_full_refresh": asked if custom.full_refresh is None else custom.full_refresh,
            "query_changed": step.history.changed,
            "existing": exists and ("VIEW" if tables.is_view(node.table) else "BASE TABLE"),
            "differences": list(self._differences(node)) if exists else [],
        }
        # Its SQL is a model's, and so must find the tables that the compiler found.
        with self.database.within(self.plan.project.config.namespace):
            self._call(node, custom.script, about, {}, {"audits": partial(self._audits, node)})
        tables.save([node.table])
        if not (version := tables.version(node.table)):
            raise DataError(f"The materialization {custom.name} left no table {node.table}.")
        if not version.view:
            return version
        # Its readers are reused by its rows, so it must have some.
        rows = self.session.describe(f"FROM {tables.mount(node.table)}")
        return writes.create(self.session, rows, node.name)

    def _perform(self, node: Node, hook: ModelHook, live: LiveRun) -> None:
        self._mount(dict.fromkeys(hook.references.values(), hook.call.place))
        if isinstance(hook.code, str):
            if RUN_ID in hook.code:
                live.note_volatile()
            self.database.execute(self._with_run_id(hook.code))
            return
        written = hook.call
        about = {"kind": "hook", "name": written.text, "model": node.name, "phase": written.phase}
        about |= {"index": written.index, "arguments": written.arguments}  # type: ignore[dict-item]
        ending = self._call(node, hook.code, about, hook.references, {})
        if ending["status"] != "success":
            raise SkippedByHook(ending["message"] or f"{written.label} said so")

    def _with_run_id(self, text: str) -> str:
        return text.replace(RUN_ID, self.live.request.run_id)

    def _mount(self, reads: dict[TableName, Place]) -> None:
        """Sources, functions and ephemeral models are no tables that a statement would find."""
        self.prepare(reads)
        for table in reads:
            self.tables.mount(table)

    def _call(
        self,
        node: Node,
        script: Script,
        about: dict[str, Any],
        references: dict[str, TableName],
        answers: Answers,
    ) -> Any:
        from headrace.runner.live.answers import statement_answers

        project, session, table = self.plan.project, self.session, node.table

        def relation(kind: str, name: str) -> Answer:
            key = f"{kind}:{fold(name)}"
            if not (found := table if key == fold(node.id) else references.get(key)):
                raise DataError(f'{kind}("{name}") is not declared. Add it to @hook(reads=...).')
            return Answer(value=plain_name(session, found))

        self.live.note_volatile()
        script = replace(script, internet_access=True)
        about = about_run(project, self.live.request) | about
        about["destination"] = table.namespace, table.name, plain_name(session, table)
        job = Request(kind="action", context=about, output=str(session.scratch_path()))
        own = {"relation": relation, **statement_answers(session, self.database, self.tables)}
        answer = answering(project, {**own, **answers})
        return call(self.pool, session.root, script, job, self.live.log, answer)["value"]

    def _differences(self, node: Node) -> Iterator[tuple[str, str | None, str | None]]:
        """Each column whose type in the query is not that in the table. None is no such column."""
        expected = by_name(self.plan.graph.bound.get(node.table, ()))
        actual = {fold(name): (name, kind) for name, kind in self.tables.columns(node.table)}
        for key, column in expected.items():
            if (kind := actual.pop(key, (None, None))[1]) != column.type:
                yield column.name, column.type, kind
        yield from ((name, None, kind) for name, kind in actual.values() if expected)

    def _audits(self, node: Node, relation: str) -> Answer:
        """Those that read other nodes too are left for when all that they read is built."""
        session, known = self.session, {node.table, *node.reads}
        copy = session.work_name()
        self.database.read_into(copy, relation)
        rows = session.describe(f"FROM {copy}")
        checks = (step.check for step in self.plan.checks)
        audits = (each for each in checks if isinstance(each, Audit) and each.table == node.table)
        results = [self._audit(each, rows) for each in audits if known >= each.reads.keys()]
        session.execute(f"DROP TABLE {copy}")
        return Answer(value=results)

    def _audit(self, audit: Audit, rows: Rows) -> tuple[object, ...]:
        def on_rows(query: Query) -> str:
            assert audit.table
            others = tuple(table for table in query.reads if table != audit.table)
            shown = replace(showing(query, {audit.table: rows.sql}), reads=others)
            return f"FROM {self.session.definitions.view(shown)}"

        about = given_name(audit), audit.column, audit.severity
        if too_few := too_few_samples(self.session, audit, on_rows):
            return *about, "insufficient", 0, too_few
        sql = on_rows(query := query_of(audit))
        code = SqlCode(SqlText(sql, audit.place), Query(sql, query.namespace))
        alone = replace(audit, table=None, code=code, samples=None)
        verdict = self.executor.verdict(alone, self.live.log)
        count = 0 if verdict.status == "passed" else self.session.count(sql)
        return *about, _OUTCOMES[verdict.status], count, verdict.finding
