"""Which earlier calls of a row-wise model's function still count."""

from collections.abc import Callable

from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.core.volatility import Cause
from headrace.increments.state import Ledgers
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import Ledger, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import PythonCode
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.pipeline.request import RunRequest
from headrace.planner.fingerprints import input_part
from headrace.planner.plan import Plan, identity
from headrace.sql.reasons import WholeReason


def ledger_code(node: Node, fingerprint: Fingerprint) -> str | None:
    """A digest of all that decides what the function gives for a row of its first input.

    None if that takes in an input which is not built yet, or may be different each time.
    """
    assert isinstance(node.code, PythonCode)
    first, *others = node.code.inputs
    beside = {each.table for each in others}
    if not all(fingerprint.parts[input_part(table)] for table in beside):
        return None
    ignored = {part.ENGINE} if first.table in beside else {part.ENGINE, input_part(first.table)}
    return digest({key: value for key, value in fingerprint.parts.items() if key not in ignored})


def find_ledgers(
    lake: Lake,
    node: Node,
    fingerprint: Fingerprint,
    previous: Callable[[TableName], TableVersion | None],
    request: RunRequest,
) -> Ledgers | WholeReason:
    """The ledgers that a run can go on from, or why it must call the function on every row."""
    table = previous(node.table) if node.writing.holds_rows else None
    if not request.cache or request.full_refresh:
        return WholeReason.ASKED
    if any(each.cause is Cause.NO_CACHE for each in fingerprint.volatility):
        return WholeReason.VOLATILE
    code = ledger_code(node, fingerprint)
    candidates = (table and table.ledger, code and lake.store.recall("ledger", code, Ledger))
    matching = [each for each in candidates if each and each.code == code]
    if usable := [each for each in matching if _is_whole(lake, each)]:
        spare = usable[-1] if usable[-1].entries != usable[0].entries else None
        return Ledgers(usable[0], spare, table if table and not table.view else None)
    if matching:
        return WholeReason.OLD_ROWS_GONE
    return WholeReason.CALLS_OUTDATED if table else WholeReason.NEW


def forecast_row_wise(
    plan: Plan, request: RunRequest, lake: Lake | None, base: Snapshot | None
) -> dict[TableName, WholeReason | None]:
    """For each row-wise model that runs, why it is expected to run whole, if it is."""
    steps = [step for step in plan.steps.values() if step.runs and step.node.row_wise]
    if not steps or not lake or not base:
        return {step.node.table: WholeReason.NEW for step in steps}
    identities: dict[TableName, str | None] = {t: v.content for t, v in plan.standing.items()}
    for table, step in plan.steps.items():
        is_rewritten = step.works and step.node.writing.holds_rows
        fingerprint = step.spec.fingerprint(identities)
        identities[table] = None if is_rewritten else identity(step.node, fingerprint, step.result)
    found = {
        s.node.table: find_ledgers(lake, s.node, s.spec.fingerprint(identities), base.get, request)
        for s in steps
    }
    return {table: each if isinstance(each, WholeReason) else None for table, each in found.items()}


def _is_whole(lake: Lake, ledger: Ledger) -> bool:
    try:
        return lake.is_whole(ledger.entries)
    except LakeError:
        return False
