"""A project's audits and expectations in the form that the lake keeps, to run them at a merge."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from headrace.compiler.passes.order import in_running_order
from headrace.core.errors import Place
from headrace.core.names import Scalar, TableName
from headrace.core.sql_text import SqlText
from headrace.lake.format.records import StoredCheck
from headrace.lake.lake import Lake
from headrace.lake.versioning.recorded_checks import CheckLists, with_checks
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Audit, Expectation
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.env_vars import concealed, resolved
from headrace.pipeline.fingerprint import encode
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Contract
from headrace.planner.plan import Plan
from headrace.project.settings.secrets import masker

C = TypeVar("C", bound=Audit | Expectation)


class Definition(Struct, frozen=True, omit_defaults=True):
    """All that is needed to run one audit or one expectation, besides the lake's tables."""

    audit: Audit | None = None
    expectation: Expectation | None = None
    #: The sources and ephemeral SQL models that it reads, each after those that it reads itself.
    ephemeral: tuple[tuple[TableName, Query, Contract | None], ...] = field(
        default=(), name="unstored"
    )
    parameters: dict[str, Scalar] = {}
    timezone: str = "UTC"
    strict: bool = True
    duckdb: DuckDbOptions | None = None

    def check(self) -> Audit | Expectation:
        """With this process's values of the environment variables in its SQL."""
        stored = self.audit or self.expectation
        assert stored
        return _with_sql(stored, lambda code: replace(code, query=resolved(code.compiled)))


def commit_checks(plan: Plan, lake: Lake, base: Snapshot, strict: bool) -> CheckLists:
    """For a build's commit: all of the project's checks that can stop a build, selected or not."""
    if plan.is_narrowed and not any(
        step.node.writing is Materialization.NONE and step.node.place.path in plan.edited
        for step in plan.steps.values()
    ):  # Of the models' queries, checks carry only the ephemeral ones.
        return base.commit.checks
    recorder, checks = _CheckRecorder(plan, lake, strict), list[StoredCheck]()
    for check in plan.graph.checks:
        if isinstance(check, Audit | Expectation) and check.severity == "error":
            checks += recorder.record(check)
    return with_checks(base, plan.owner, checks)


class _CheckRecorder:
    def __init__(self, plan: Plan, lake: Lake, strict: bool) -> None:
        self._graph, self._project, self._strict = plan.graph, plan.project, strict
        self._lake, self._config = lake, plan.project.config

    def record(self, check: Audit | Expectation) -> Iterator[StoredCheck]:
        stored, ephemeral = self._inputs(check)
        if not stored or not self._graph.lacking.keys().isdisjoint(
            each.id for each in (check, *ephemeral)
        ):
            return
        definition = self._definition(check, ephemeral)
        text = encode(definition).decode() if definition else ""
        yield StoredCheck(_title(check), tuple(sorted(stored, key=lambda name: name.key)), text)

    def _inputs(self, check: Audit | Expectation) -> tuple[set[TableName], list[Node]]:
        """The stored tables that it reads, and the ephemeral nodes through which it reads them."""
        stored, ephemeral, pending = set[TableName](), dict[TableName, Node](), list(check.reads)
        while pending:
            node = self._graph.nodes.get(table := pending.pop())
            if not node or node.writing is not Materialization.NONE:
                stored.add(table)
            elif table not in ephemeral:
                ephemeral[table] = node
                pending += node.reads
        return stored, list(in_running_order(ephemeral).values()) if ephemeral else []

    def _definition(self, check: Audit | Expectation, ephemeral: list[Node]) -> Definition | None:
        """None if it needs a template, an ephemeral Python model or a secret: the lake has none."""
        if isinstance(check.code, DeferredCode):
            return None
        queries = []
        for node in ephemeral:
            if not isinstance(node.code, SqlCode):
                return None
            queries.append((node.table, self._query(node.code.compiled), node.contract))
        shared = Definition(
            ephemeral=tuple(queries),
            timezone=self._config.timezone,
            duckdb=self._config.duckdb.for_rows or None,
        )
        # Without line numbers, so that moving a check within its file makes no new commit.
        check = replace(_with_sql(check, self._sql), place=Place(check.place.path))
        if isinstance(check, Audit):
            return replace(shared, audit=check)
        used = [use.name for use in check.code.parameters]
        if any(map(self._is_secret, used)):
            return None
        return replace(
            shared,
            expectation=check,
            parameters={name: self._project.parameters[name] for name in used},
            strict=self._strict,
        )

    def _is_secret(self, parameter: str) -> bool:
        value = str(self._project.parameters.get(parameter))
        is_declared = self._config.parameters[parameter].type == "secret"
        return is_declared or masker(self._project)(value) != value

    def _sql(self, code: SqlCode) -> SqlCode:
        query, place = self._query(code.compiled), Place(code.text.start.path)
        return SqlCode(SqlText("true", place), query)  # Its text is only for compile errors.

    def _query(self, query: Query) -> Query:
        folder = self._lake.project_reference(self._config.root) if query.files else None
        return replace(concealed(query), folder=folder)


def _with_sql(check: C, change: Callable[[SqlCode], SqlCode]) -> C:
    """The check with its query changed, or the filters of its inputs."""
    if not isinstance(code := check.code, PythonCode):
        return replace(check, code=code and change(code))
    inputs = (replace(each, filter=each.filter and change(each.filter)) for each in code.inputs)
    return replace(check, code=replace(code, inputs=tuple(inputs)))


def _title(check: Audit | Expectation) -> str:
    if isinstance(check, Expectation):
        return f"expectation {check.name}"
    subject = ".".join(filter(None, (label(check.table) if check.table else None, check.column)))
    return f"audit {check.title or check.name}" + (f" on {subject}" if subject else "")
