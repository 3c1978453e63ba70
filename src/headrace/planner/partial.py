"""Which tables may be updated in part, as far as that is known before anything runs."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.core.results import Extent
from headrace.core.secrets.digests import keyed_digest
from headrace.core.splits import Split
from headrace.increments.basis import Conceal
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.checks import Audit
from headrace.pipeline.code import SqlCode
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import CheckStep, Plan, Step
from headrace.sql.reasons import Site, WholeReason

#: An update in part takes some 30 ms however little there is to do, and in that time a whole run
#: reads about `_SMALL_INPUTS` bytes. That adds up only in a build of many tables.
_MANY_TABLES, _SMALL_INPUTS = 20, 2**20


def has_basis(node: Node) -> bool:
    """Whether a node's table records what it was built from."""
    return node.kind == "model" and node.writing in (Materialization.TABLE, Materialization.UPDATE)


def is_plain_table(node: Node) -> bool:
    return node.kind == "model" and node.writing is Materialization.TABLE


class PartialPlan:
    def __init__(
        self, plan: Plan, previous: Callable[[TableName], TableVersion | None], request: RunRequest
    ) -> None:
        """`previous` gives a table as it was before the run."""
        self._plan, self._previous, self._request = plan, previous, request
        self._codes: dict[TableName, str | None] = {}
        #: The nodes whose SQL holds an environment variable's value, or that of a view under them.
        self._private: set[TableName] = set()
        for step in plan.steps.values():
            self.note(step)
        tables = sum(step.runs and is_plain_table(step.node) for step in plan.steps.values())
        self.least_size = _SMALL_INPUTS if tables > _MANY_TABLES else 0

    @property
    def request(self) -> RunRequest:
        return self._request

    def note(self, step: Step) -> None:
        """Take in a step's code. Steps must come in running order."""
        table, parts = step.node.table, step.spec.own.parts
        under = [each for each in step.node.reads if self._code_under(each)]
        if part.ENVIRONMENT in parts or not self._private.isdisjoint(under):
            self._private.add(table)
        is_query = not step.node.writing.holds_rows and isinstance(step.node.code, SqlCode)
        self._codes[table] = self.code_of(step, _without_inputs(step)) if is_query else None

    def code_of(self, step: Step | CheckStep, fingerprint: Fingerprint) -> str:
        """A digest of all that decides a model's rows, other than the rows of its inputs."""
        inputs = {part.named(part.INPUT, n) for n in part.names_of(part.INPUT, fingerprint.parts)}
        parts = {k: v for k, v in fingerprint.parts.items() if k not in inputs and k != part.FILES}
        return digest(parts, {table.key: self._code_under(table) for table in step.spec.reads})

    def concealer(self, step: Step) -> Conceal:
        return keyed_digest if step.node.table in self._private else str

    def obstacle(self, step: Step) -> WholeReason | None:
        """Why a plain table that runs must run whole, whatever has happened to its inputs."""
        table = self._previous(step.node.table)
        if not table or table.view:
            return WholeReason.NEW
        if not self._request.cache or self._request.full_refresh:
            return WholeReason.ASKED
        if step.spec.own.volatility:
            return WholeReason.VOLATILE
        if not (basis := table.valid_basis):
            return WholeReason.NO_BASIS
        if basis.code != self.code_of(step, _without_inputs(step)):
            return WholeReason.CODE_CHANGED
        return WholeReason.VOLATILE if table.fingerprint and table.fingerprint.volatility else None

    def whole(self, step: Step, reason: WholeReason, site: Site | None = None) -> Extent:
        """A reason to run whole, with its line in the model or in the view that holds it."""
        return Extent("whole", why=reason.value, reason=reason.words, place=self._place(step, site))

    def on_one_node(self, step: Step, reason: WholeReason, site: Site | None = None) -> Split:
        """The same, for a reason not to split a model over a cluster."""
        return Split("none", None, reason.value, reason.words_for_a_split, self._place(step, site))

    def _place(self, step: Step, site: Site | None) -> Place | None:
        holder = site and self._plan.steps.get(site.within or step.node.table)
        code = holder and holder.node.code
        return code.text.place(site.offset) if site and isinstance(code, SqlCode) else None

    @cached_property
    def looked_through(self) -> set[TableName]:
        """The ephemeral SQL models that run only for readers which may need few of their rows."""
        plan, found = self._plan, set[TableName]()
        if self._request.dry_run or self.least_size:
            return found
        #: For each table, whether each of its readers can do without its rows.
        readers: defaultdict[TableName, list[bool]] = defaultdict(list)
        checks = (each.check for each in plan.checks if each.runs)
        for table in (t for check in checks if not isinstance(check, Audit) for t in check.reads):
            readers[table].append(False)
        for table, step in reversed(plan.steps.items()):
            node, code = step.node, step.node.code
            if not step.runs:
                continue
            if not isinstance(code, SqlCode) or code.compiled.dynamic:
                spares = False
            elif is_plain_table(node):
                spares = not self.obstacle(step)
            else:
                spares = not node.writing.holds_rows and all(readers[table] or [False])
                if spares and node.kind == "model" and not node.inline and self._is_all_sql(node):
                    found.add(table)
            for read in node.reads:
                readers[read].append(spares)
        return found

    def _is_all_sql(self, node: Node) -> bool:
        """Whether it can be evaluated at any time, with the same rows and no Python model."""
        steps, pending, seen = self._plan.steps, [node.table], set[TableName]()
        while pending:
            step = steps.get(table := pending.pop())
            if step and table not in seen and not step.node.writing.holds_rows:
                seen.add(table)
                is_sql = isinstance(step.node.code, SqlCode) and not step.spec.scripts
                if not is_sql or step.spec.own.volatility:
                    return False
                pending += step.node.reads
        return True

    def _code_under(self, table: TableName) -> str | None:
        """None for a table with rows."""
        if table not in self._codes and (version := self._plan.standing.get(table)):
            under = [*map(self._code_under, version.view.reads)] if version.view else None
            self._codes[table] = None if under is None else digest(version.content, under)
        return self._codes.get(table)


def _without_inputs(step: Step) -> Fingerprint:
    return step.spec.fingerprint(dict.fromkeys(step.spec.reads))
