"""How much of its history a model redoes in a run."""

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import Bounds, RunRequest
from headrace.pipeline.scripted import Scripted
from headrace.pipeline.updates import History, Incremental, cursor_of
from headrace.planner.keyed_fingerprints import has_same_logic, may_be_unchanged
from headrace.planner.reasons import Redo


class HistoryPlan(Struct, frozen=True):
    """How a model with history treats its existing table in this run."""

    #: The table to update. None builds it from scratch.
    table: TableVersion | None = None
    bounds: Bounds = Bounds()
    #: Whether the model's code has changed since that table was written. With a cursor, also
    #: whether its options have, or a file that it reads.
    changed: bool = False
    #: The span of time that is redone because of that.
    replay: str | None = None
    #: What the plan says of it.
    redo: Redo = Redo.AS_USUAL
    #: Whether the table may have had this run's rows already, which its fingerprint cannot tell.
    may_repeat: bool = False
    #: Whether the table is known to have had them, so that it stays as it is.
    has_had_rows: bool = False
    #: Whether existing history is dropped.
    restarts: bool = False


def plan_history(
    node: Node,
    now: Fingerprint,
    current: TableVersion | None,
    request: RunRequest,
    is_rekeyed: bool,
) -> HistoryPlan:
    """`is_rekeyed` if its inputs may be made again only because the digest key is another."""
    update, before = node.update, current.fingerprint if current else None
    if not update:
        restarts = bool(current) and request.full_refresh and node.writing is Materialization.APPEND
        return HistoryPlan(redo=Redo.FULL_REFRESH, restarts=True) if restarts else HistoryPlan()
    refreshes = request.full_refresh if update.full_refresh is None else update.full_refresh
    if isinstance(update, Scripted) and current and not current.view and not refreshes:
        return HistoryPlan(current)  # Its query builds on the table, whatever made that.
    if not current or current.view or (before and part.HISTORY not in before.parts):
        return HistoryPlan(None, request.bounds)
    if before and before.parts.get(part.SNAPSHOT) not in (None, now.parts.get(part.SNAPSHOT)):
        return HistoryPlan(None, request.bounds, redo=Redo.DISCARD_SNAPSHOT, restarts=True)
    if refreshes:
        if isinstance(update, History):
            _check_refresh(node, update, request)
        return HistoryPlan(None, request.bounds, redo=Redo.FULL_REFRESH, restarts=True)
    if not before:
        return HistoryPlan(current, request.bounds)
    replay = update.replay if isinstance(update, Incremental) else None
    if has_same_logic(now, before) and now.parts.get(part.PARAMETERS) == before.parts.get(
        part.PARAMETERS
    ):
        is_unsure = may_be_unchanged(now, before) or _is_upgraded_append(node, now, before)
        is_unsure |= is_rekeyed and bool(before.key)
        may_repeat = request.cache and repeats_rows(node) and is_unsure
        if not cursor_of(update):
            return HistoryPlan(current, request.bounds, may_repeat=may_repeat)
        if not _bears_on_all_periods(differing_parts(now, before), current):
            return HistoryPlan(current, request.bounds, redo=Redo.CHANGED_PERIODS)
    elif replay == "full":
        return HistoryPlan(redo=Redo.REPLAY_ALL, restarts=True)
    if cursor_of(update) and replay in (None, "full"):
        return HistoryPlan(current, request.bounds, True, redo=Redo.REPLAY_HELD)
    if replay in (None, "forward"):
        return HistoryPlan(current, request.bounds, True, redo=Redo.REPLAY_NONE)
    return HistoryPlan(current, request.bounds, True, replay, Redo.REPLAY_SPAN)


def _bears_on_all_periods(changed: set[str], table: TableVersion) -> bool:
    """Whether a part has changed that is neither code nor an input table, but decides rows."""
    own = {part.OPTIONS, part.FILES, part.TIMEZONE, *([part.HISTORY] if table.progress else [])}
    return bool(changed & own or part.names_of(part.READ, changed))


def repeats_rows(node: Node) -> bool:
    """Whether running it again on the same inputs could add the same rows again."""
    update = node.update
    if isinstance(update, Incremental):
        return update.strategy == "append" and not update.cursor
    return update is not None and not isinstance(update, History | Scripted)


def _is_upgraded_append(node: Node, now: Fingerprint, before: Fingerprint) -> bool:
    """An earlier, partial build may have made its inputs again, with the same rows."""
    is_upgraded = now.parts.get(part.ENGINE) != before.parts.get(part.ENGINE)
    return is_upgraded and bool(before.key) and isinstance(node.update, Incremental)


def has_nothing_to_add(node: Node, now: Fingerprint, history: HistoryPlan) -> bool:
    """Whether an append without a cursor last ran this code on these inputs.

    A new option or a new release is no reason to add their rows again.
    """
    before = history.table.fingerprint if history.table else None
    if not (before and before.key and isinstance(node.update, Incremental) and repeats_rows(node)):
        return False
    return differing_parts(now, before) <= {
        part.HISTORY,
        part.OPTIONS,
        part.ENGINE,
        part.PACKAGES,
        part.TIMEZONE,
    }


def differing_parts(now: Fingerprint, before: Fingerprint) -> set[str]:
    return {key for key, _ in now.parts.items() ^ before.parts.items()}


def _check_refresh(node: Node, spec: History, request: RunRequest) -> None:
    is_confirmed = request.allow_snapshot_full_refresh or request.guard.allows(node.table)
    if spec.refresh_policy == "deny":
        advice = f"Add --exclude {node.name}, or set its snapshot_full_refresh to allow."
    elif spec.refresh_policy == "require_confirmation" and not is_confirmed:
        advice = f"Confirm with --discard {node.table} or --allow-snapshot-full-refresh."
    else:
        return
    message = f"A full refresh would discard the history in the snapshot {node.name}. {advice}"
    raise ProjectError(message, place=node.place)
