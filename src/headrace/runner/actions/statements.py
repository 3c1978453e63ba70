"""The statements of one loader, task, asset or check. One that runs none opens no session."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from msgspec import Struct

from headrace.core.names import TableName, quote
from headrace.core.sql_text import spliced
from headrace.core.statements import Effect, mentions, statements
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.planner.plan import Plan
from headrace.runner.actions.relations import Tables
from headrace.runner.contexts import Answers
from headrace.runner.outputs import Outputs
from headrace.workers.child.protocol import Answer

OpenSession = Callable[[Any], AbstractContextManager[Session]]
#: New versions of tables. None drops one.
Written = dict[TableName, TableVersion | None]


class ActionStage(Struct, frozen=True):
    """What the actions before the models share, or those after the commit."""

    plan: Plan
    base: Snapshot
    #: What they have written so far.
    written: Written
    #: The tables and sources that they declare.
    tables: Tables
    open_session: OpenSession
    #: Held by an action from its first statement to its end, so that none overwrites another's.
    turn: threading.Lock
    #: Those that are open, to be cancelled with the run.
    sessions: set[Session]


class ActionStatements:
    """Nothing that it writes counts until `written` is taken."""

    def __init__(
        self,
        shared: ActionStage,
        own: TableName | None,
        spellings: Mapping[TableName, TableName],
        notify: Callable[[str], None],
    ) -> None:
        """`own` is a loader's table, and `spellings` tell what each declared name stands for."""
        self._shared, self._own, self._spellings, self._notify = shared, own, spellings, notify
        self._held = ExitStack()
        self._answers: Answers = {}
        self._staged: Written = {}
        self._save: Callable[[], None] = lambda: None
        #: Whether it is a loader that leaves its table to its statements.
        self.gave_no_rows = False

    def __enter__(self) -> "ActionStatements":
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def is_open(self) -> bool:
        return bool(self._answers)

    @property
    def answers(self) -> Answers:
        kinds = ("execute", "register", "listing", "columns")
        own = {"discard": self._discard, "gives_no_rows": self._note_no_rows}
        return {**own, **{kind: partial(self._answer, kind) for kind in kinds}}

    def written(self) -> Written:
        self._save()
        return self._staged

    def is_needed_for(self, sql: str) -> bool:
        """Whether a query writes, or reads a table that statements made and so no node declares."""
        config, shared = self._shared.plan.project.config, self._shared
        namespace = config.statement_namespace or config.namespace
        names = (TableName(*(namespace, *each.parts)[-2:]) for each in mentions(sql))
        versions = (shared.written.get(name) or shared.base.get(name) for name in names)
        return any(each.effect is not Effect.READ for each in statements(sql)) or any(
            each and not (each.owner or each.imports) for each in versions
        )

    def _answer(self, kind: str, *arguments: Any) -> Answer:
        if not self._answers:
            self._open()
        return self._answers[kind](*arguments)

    def _discard(self) -> Answer:
        """Before another attempt, which must not find what the last one wrote."""
        self._held.close()
        self._answers, self._staged, self._save = {}, {}, lambda: None
        return Answer(value=None)

    def _note_no_rows(self) -> Answer:
        self.gave_no_rows = True
        return Answer(value=None)

    def _open(self) -> None:
        from headrace.runner.live.answers import statement_answers
        from headrace.runner.live.session import StatementSession
        from headrace.runner.live.tables import LiveTables

        shared, outputs, config = self._shared, Outputs({}), self._shared.plan.project.config
        self._held.enter_context(shared.turn)
        base = stage(shared.base, dict(shared.written), CommitMetadata("Statements", draft=True))

        def relation(name: TableName) -> TableVersion | ArrowTable | None:
            tables.provide([name])
            return outputs.tables.get(name) or shared.tables(name)

        self._session = session = self._held.enter_context(shared.open_session(relation))
        shared.sessions.add(session)
        self._held.callback(shared.sessions.remove, session)
        tables = LiveTables(session, outputs, base, shared.plan.owner, self._staged, {self._own})
        namespace = config.statement_namespace or config.namespace
        database = StatementSession(
            session, tables, namespace, "memory", self._notify, False, self._respelled
        )
        self._answers, self._save = statement_answers(session, database, tables), tables.save

    def _respelled(self, sql: str) -> str:
        """The SQL with this session's names for what `ctx.relation` and `ctx.destination` gave."""
        edits = []
        for parts, start, end, _ in mentions(sql):
            if parts[1:] and (table := self._spellings.get(TableName(*parts[:2]))):
                if not self._shared.base.entry(table) and self._shared.tables(table):
                    self._session.mount(table)  # A source's expression, or an ephemeral model.
                if table != TableName(*parts[:2]):
                    column = "".join(f".{quote(part)}" for part in parts[2:])
                    edits.append((start, end, table.sql + column))
        return spliced(sql, edits)
