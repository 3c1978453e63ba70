"""Running loaders, tasks, assets and their checks, and keeping their results."""

import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec

import msgspec
from msgspec.structs import replace

from headrace.core.discards import DiscardRefusal
from headrace.core.errors import Cancelled, DataError, HeadraceError, ModelError, Problem
from headrace.core.extras import missing_extra
from headrace.core.names import TableName
from headrace.core.results import CheckResult, NodeResult
from headrace.engine.session import Session
from headrace.lake.store import Store
from headrace.lake.versioning import reflog
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action, ActionOutcome, action_key
from headrace.pipeline.code import Script
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import Plan
from headrace.runner import schedule
from headrace.runner.actions.loading import Loading
from headrace.runner.actions.relations import Relations, Tables
from headrace.runner.actions.statements import ActionStage, ActionStatements, OpenSession, Written
from headrace.runner.actions.stored_results import Payloads
from headrace.runner.contexts import Answers, about_run, answering
from headrace.runner.report import Report, explained, problems_in
from headrace.workers.calls import call
from headrace.workers.child.protocol import Answer, Request
from headrace.workers.pool import WorkerPool

KEPT_OUTCOMES = 100


class Actions:
    def __init__(
        self,
        plan: Plan,
        base: Snapshot,
        store: Store,
        pool: WorkerPool,
        report: Report,
        request: RunRequest,
        open_session: OpenSession,
    ) -> None:
        self._plan, self._store, self._base, self._open_session = plan, store, base, open_session
        self._pool, self._report, self._request = pool, report, request
        self._branch = request.branch or MAIN
        self._payloads = Payloads(plan.project)
        self._loading = Loading(base, plan.owner, self._payloads, request.reload)
        self.outcomes: dict[TableName, ActionOutcome] = {}
        #: Refusals to lose rows, and warnings of sources that were not loaded.
        self.problems: list[Problem] = []
        #: The tables that loaders, and statements before the models, have changed.
        self.loaded = self._loading.changed
        #: The tables that statements after the commit have changed.
        self.written: Written = {}

    def perform(
        self, actions: Sequence[Action], session: Session, tables: Tables, commit: str | None
    ) -> None:
        """Run the actions in order of dependency. One whose dependency failed is skipped."""
        keys, sessions = {action.key for action in actions}, set[Session]()
        base = Snapshot(self._store, commit) if commit else self._base
        written, turn = self.written if commit else self.loaded, threading.Lock()
        shared = ActionStage(self._plan, base, written, tables, self._open_session, turn, sessions)
        tasks = {
            action.key.key: schedule.Task(
                [each.key for each in action.after if each in keys],
                partial(self._action, action, session, shared, commit),
                lambda _: None,
                False,
            )
            for action in actions
        }

        def cancel() -> None:
            for each in (session, *sessions):
                each.cancel()
            self._pool.cancel()

        threads, deadline = self._plan.project.config.threads, self._request.deadline
        with self._loading.feeds:
            schedule.run_tasks(tasks, threads, cancel, deadline)
        kept = {key for key, outcome in self.outcomes.items() if outcome.status == "warned"}
        for action, failed in self._loading.undo_siblings(actions, kept):
            error = DataError(f"It must be of one moment with {failed.name}, which failed.")
            self.outcomes[action.key] = outcome = self._failed(action, error)
            self._report_outcome(action, outcome, None, 0)

    def record(self) -> None:
        """Store this run's results, for later runs to read."""
        for key, outcome in self.outcomes.items():
            if outcome.time:
                newest, *earlier = self._history(key)[:KEPT_OUTCOMES]
                newest = self._payloads.concealed(newest)
                self._store.record("outcomes", self._record_key(key), [newest, *earlier])

    def _action(
        self, action: Action, session: Session, shared: ActionStage, commit: str | None
    ) -> schedule.TaskOutcome:
        began, rows = time.perf_counter(), None
        if not (outcome := self._held_back(action)):
            self._report.started(action.id)
            try:
                outcome, rows = self._attempt(action, session, shared, commit)
            except Cancelled:
                return schedule.TaskOutcome.FAILED
            except Exception as error:
                outcome = self._failed(action, error)
            outcome = replace(
                outcome, run_id=self._request.run_id, time=datetime.now(UTC).isoformat()
            )
        self.outcomes[action.key] = outcome
        self._report_outcome(action, outcome, rows, time.perf_counter() - began)
        return schedule.TaskOutcome.SUCCEEDED

    def _attempt(
        self, action: Action, session: Session, shared: ActionStage, commit: str | None
    ) -> tuple[ActionOutcome, int | None]:
        """Its outcome, and its table's rows. If this raises, nothing that it wrote is kept."""
        config, load = self._plan.project.config, action.load
        notify = partial(self._report.printed, action.id)
        relations = Relations(
            action, self._plan.graph, config.namespace, self._branch, session, shared.tables
        )
        outcome, rows = ActionOutcome("success"), None
        table = load.table if load else None
        with ActionStatements(shared, table, relations.spellings, notify) as own:
            if action.script:
                outcome = self._call(action, action.script, session, relations, own, commit)
            written = own.written()
            if load and own.gave_no_rows:
                rows = self._loading.adopt(action, written, own.is_open)
                outcome = replace(outcome, metadata={"rows": rows} | outcome.metadata)
            elif load and outcome.status == "success":
                rows = self._loading.write(action, session, outcome, notify, written)
                outcome = replace(outcome, payload=None, metadata={"rows": rows})
            elif load:  # A skip leaves its table as it was.
                written.pop(load.table, None)
            shared.written.update(written)
        return outcome, rows

    def _failed(self, action: Action, error: Exception) -> ActionOutcome:
        """With `on_error: keep`, a load that fails is a warning, if it has last rows to keep."""
        refusals = [p for p in problems_in(error) if isinstance(p, DiscardRefusal)]
        self.problems += refusals
        message, load = explained(error, action.name, action.place), action.load
        if refusals or not (load and load.on_error == "keep" and self._loading.before(load)):
            return ActionOutcome("failed", message=message)
        message = self._report.mask(
            f"{message}\n{load.table} keeps its last rows (on_error: keep)."
        )
        self.problems.append(Problem(message, severity="warning"))
        return ActionOutcome("warned", message=message)

    def _held_back(self, action: Action) -> ActionOutcome | None:
        """The outcome of an action that must not run, given how its dependencies ended."""
        ended = {
            key.name: self.outcomes[key].status for key in action.after if key in self.outcomes
        }
        for name, status in ended.items():
            if status in ("failed", "blocked"):
                return ActionOutcome(
                    "blocked", message=f"{name} {'failed' if status == 'failed' else 'was skipped'}"
                )
        has_other = action.references or len(ended) < len(action.after)
        if set(ended.values()) == {"skipped"} and not has_other:
            return ActionOutcome("skipped", message="all that it depends on was skipped")
        return None

    def _call(
        self,
        action: Action,
        script: Script,
        session: Session,
        relations: Relations,
        own: ActionStatements,
        commit: str | None,
    ) -> ActionOutcome:
        project, request = self._plan.project, self._request

        def query(sql: str) -> Answer:
            try:
                if not own.is_open:
                    return relations.query(sql)
            except HeadraceError:
                if not own.is_needed_for(sql):
                    raise
            return own.answers["execute"](sql)

        reading: Answers = {
            "query": query,
            "relation": relations.relation,
            "highest": relations.highest,
            "results": self._results,
        }
        answer = answering(project, {**reading, **own.answers})
        fields = action.load.contract.fields if action.load and action.load.contract else ()
        about = about_run(project, request) | {
            "kind": action.kind,
            "name": action.name,
            "commit": commit,
            "is_reload": request.reload,
            "destination": action.load and (action.load.table.namespace, action.load.table.name),
            "texts": {f.name: f.type for f in fields if f.type in ("JSON", "VARCHAR")},
            "start": request.bounds.start,
            "end": request.bounds.end,
            "dlt": action.load and action.load.dlt,
            "state": action.load and self._loading.dlt_state(action.load),
        }
        if about["dlt"] and not find_spec("dlt"):
            raise ModelError(missing_extra("dlt", "A dlt source"))
        job = Request(kind="action", context=about, output=str(session.scratch_path()))
        script = replace(script, place=action.place)
        reply = call(
            self._pool,
            project.config.root,
            script,
            job,
            partial(self._report.printed, action.id),
            answer,
        )
        try:
            outcome = msgspec.convert(reply["value"], ActionOutcome)
        except msgspec.ValidationError as error:
            raise ModelError(f"It returned a result that cannot be used: {error}") from None
        if action.kind != "check" or outcome.status == "success":
            return outcome
        message = Problem(
            f"Check {action.name} did not pass. {outcome.message or ''}".strip(), action.place
        )
        status = "warned" if action.severity == "warn" else outcome.status
        return replace(outcome, status=status, message=str(message))

    def _report_outcome(
        self, action: Action, outcome: ActionOutcome, rows: int | None, seconds: float
    ) -> None:
        report, status, message = self._report, outcome.status, outcome.message
        metadata = report.masked(outcome.metadata)
        if action.kind == "check":
            verdict = {"success": "passed", "blocked": "skipped"}.get(status, status)
            report.check(CheckResult(action.id, verdict, message, metadata))  # type: ignore[arg-type]
        elif status == "success":
            report.node(
                NodeResult(
                    action.id,
                    "built",
                    "always runs",
                    rows,
                    seconds,
                    None,
                    metadata,
                    outcome.materialized,
                )
            )
        elif status == "warned" and action.load and (table := self._loading.before(action.load)):
            reason = "it failed, and keeps its last rows"
            report.node(NodeResult(action.id, "reused", reason, table.rows, seconds))
        elif status == "failed":
            report.node(NodeResult(action.id, "failed", "always runs", None, seconds, message))
        else:
            report.node(
                NodeResult(
                    action.id, "skipped", report.mask(message or "it said so"), None, seconds
                )
            )

    def _results(self, name: str, limit: int, only_successes: bool) -> Answer:
        found = [
            each
            for each in self._history(action_key(name))
            if each.status == "success" or not only_successes
        ]
        return Answer(value=self._payloads.resolved(msgspec.to_builtins(found[:limit])))

    def _history(self, key: TableName) -> list[ActionOutcome]:
        """Newest first. An action that was held back has no result of this run."""
        own = [outcome] if (outcome := self.outcomes.get(key)) and outcome.time else []
        return [
            *own,
            *(self._store.recall("outcomes", self._record_key(key), list[ActionOutcome]) or ()),
        ]

    def _record_key(self, key: TableName) -> str:
        return reflog.key_prefix(self._branch) + digest(self._plan.owner, key.key)
