"""How much of its history a model redoes in a run."""

from msgspec import Struct

from headrace.graph.errors import ProjectError
from headrace.graph.fingerprint import Fingerprint
from headrace.graph.nodes import Node, Writing
from headrace.graph.updates import Bounds, History, Incremental, span_words
from headrace.lake.objects import TableVersion
from headrace.planner.private import has_same_logic, may_be_unchanged
from headrace.planner.recipes import HISTORY, SNAPSHOT


class Wishes(Struct, frozen=True):
    """What a command asks of a plan."""

    cache: bool = True
    full_refresh: bool = False
    allow_snapshot_full_refresh: bool = False
    bounds: Bounds = Bounds()


class Course(Struct, frozen=True):
    #: The table to go on from. None starts anew.
    table: TableVersion | None = None
    bounds: Bounds = Bounds()
    #: Whether other code wrote that table.
    changed: bool = False
    #: The span of time that is redone because of that.
    replay: str | None = None
    #: What the plan says of it.
    remark: str = ""
    #: Whether the table may have had this run's rows already, which its fingerprint cannot tell.
    may_repeat: bool = False


def course_of(node: Node, now: Fingerprint, current: TableVersion | None, wishes: Wishes) -> Course:
    update, before = node.update, current.fingerprint if current else None
    assert update
    if not current or current.view or (before and HISTORY not in before.parts):
        return Course(None, wishes.bounds)
    if wishes.full_refresh if update.full_refresh is None else update.full_refresh:
        if isinstance(update, History):
            _check_refresh(node, update, wishes)
        return Course(None, wishes.bounds, remark="full refresh")
    if not before:
        return Course(current, wishes.bounds)
    if has_same_logic(now, before) and now.parts.get("parameters") == before.parts.get(
        "parameters"
    ):
        may_repeat = wishes.cache and repeats_rows(node) and may_be_unchanged(now, before)
        return Course(current, wishes.bounds, may_repeat=may_repeat)
    replay = update.replay if isinstance(update, Incremental) else "forward"
    if replay == "full":
        return Course(remark="all history is replayed")
    if replay == "forward":
        return Course(current, wishes.bounds, True, remark="history is not replayed")
    span = span_words(replay)
    return Course(current, wishes.bounds, True, replay, f"the last {span} of history are replayed")


def guard_snapshot(
    node: Node, now: Fingerprint, current: TableVersion | None, wishes: Wishes
) -> None:
    """An edit alone neither discards a snapshot's history nor reads it in another way."""
    before = current.fingerprint.parts.get(SNAPSHOT) if current and current.fingerprint else None
    is_confirmed = wishes.full_refresh and wishes.allow_snapshot_full_refresh
    if (
        before not in (None, now.parts.get(SNAPSHOT))
        and node.writing is not Writing.NONE
        and not is_confirmed
    ):
        raise ProjectError(
            f"{node.table} holds a snapshot's history, and {node.name} is no snapshot by that key "
            "any more. Undo the change, rename the model, or discard the history with "
            "--full-refresh --allow-snapshot-full-refresh.",
            place=node.place,
        )


def repeats_rows(node: Node) -> bool:
    """Whether running it again on the same inputs could add the same rows again."""
    update = node.update
    if isinstance(update, Incremental):
        return update.strategy == "append" and not update.cursor
    return update is not None and not isinstance(update, History)


def has_nothing_to_add(node: Node, now: Fingerprint, course: Course) -> bool:
    """Whether an append without a cursor last ran this code on these inputs.

    A new option or a new release is no reason to add their rows again.
    """
    before = course.table.fingerprint if course.table else None
    if not (before and before.key and isinstance(node.update, Incremental) and repeats_rows(node)):
        return False
    differing = {part for part, _ in now.parts.items() ^ before.parts.items()}
    return differing <= {HISTORY, "options", "engine", "packages", "timezone"}


def _check_refresh(node: Node, spec: History, wishes: Wishes) -> None:
    if spec.refresh_policy == "deny":
        advice = f"Add --exclude {node.name}, or set its snapshot_full_refresh to allow."
    elif spec.refresh_policy == "require_confirmation" and not wishes.allow_snapshot_full_refresh:
        advice = "Confirm with --allow-snapshot-full-refresh."
    else:
        return
    message = f"A full refresh would discard the history in the snapshot {node.name}. {advice}"
    raise ProjectError(message, place=node.place)
