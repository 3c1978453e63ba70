"""The options of models that keep history: incremental ones and snapshots."""

from typing import Literal

from headrace.core.units import interval
from headrace.pipeline.policies import RefreshPolicy
from headrace.pipeline.updates import (
    Cursor,
    CursorInput,
    Grain,
    History,
    Incremental,
    LimitAction,
    SchemaChange,
    Update,
)
from headrace.project.declarations.future_cursors import read_future_distance
from headrace.project.read_context import ReadContext
from headrace.project.settings.config import Config
from headrace.project.settings.limits import Limits, read_count
from headrace.project.settings.variables import spelling
from headrace.project.spans import read_span
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

_BATCH_KEYS = ("microbatch_strategy", "batch_size", "microbatch_limit", "max_microbatches")
_CURSOR_KEYS = (
    *("cursor_type", "cursor_grain", "cursor_start", "cursor_end", "cursor_inputs", "lookback"),
    *("cursor_watermark_mode", "append_cursor_inclusive", "incremental_mode", *_BATCH_KEYS),
)
_INCREMENTAL_KEYS = ("incremental_strategy", "on_schema_change", "replay_on_change")
_SNAPSHOT_KEYS = (
    *("snapshot_strategy", "observed_at", "invalidate_hard_deletes", "initial_valid_from"),
    *("valid_from_column", "valid_to_column", "snapshot_full_refresh", "snapshot_schema_change"),
)
#: The option that each key depends on. Without it, a project-wide default is ignored.
NEEDS = {
    **dict.fromkeys(_CURSOR_KEYS, "an incremental model with a cursor"),
    **dict.fromkeys(_BATCH_KEYS, "incremental_mode microbatch"),
    **dict.fromkeys((*_INCREMENTAL_KEYS, "cursor"), "materialized incremental"),
    **dict.fromkeys(_SNAPSHOT_KEYS, "materialized snapshot"),
    "append_cursor_inclusive": "incremental_strategy append, with a cursor",
    "merge_exclude_columns": "incremental_strategy merge",
    "updated_at": "snapshot_strategy timestamp",
    "check_columns": "snapshot_strategy check",
    "historical_input": "a snapshot with observed_at",
    "full_refresh": "a model that keeps history",
    "config": "a custom materialization",
}


def read_update(reading: ReadContext, reader: Reader, materialized: str) -> Update:
    if materialized == "incremental":
        return _incremental(reader, reading.config)
    if materialized == "snapshot":
        return _history(reader, reading.config.limits)
    from headrace.project.declarations.materializations import read_custom

    return read_custom(reading, reader, materialized)


def _incremental(reader: Reader, config: Config) -> Incremental:
    moves_forward = config.moves_forward
    strategy = reader.take(
        "incremental_strategy", Literal["append", "delete_insert", "merge"], required=True
    )
    key, cursor = tuple(read_names(reader, "unique_key")), _cursor(reader, config)
    if strategy == "merge" and not key:
        reader.fail("incremental_strategy", "A merge needs unique_key.")
    if strategy == "delete_insert" and not key and not cursor:
        reader.fail("incremental_strategy", "delete_insert needs a cursor or unique_key.")
    if strategy == "delete_insert" and key and cursor:
        message = "With a cursor, delete_insert replaces by window and not by unique_key."
        reader.warn("unique_key", f"{message} Use merge if a key's cursor can move.")
    replay = (reader.take("replay_on_change", str) or ("forward" if moves_forward else "")).lower()
    span = interval(replay.removeprefix("bounded-")) if replay.startswith("bounded-") else None
    if not span and replay not in ("", "forward", "full"):
        reader.fail(
            "replay_on_change", '"replay_on_change" must be forward, full, or like bounded-14d.'
        )
    is_windowed_append = strategy == "append" and cursor
    return Incremental(
        strategy,
        key,
        tuple(read_names(reader, "merge_exclude_columns")) if strategy == "merge" else (),
        cursor,
        not is_windowed_append or reader.take("append_cursor_inclusive", bool) is not False,
        reader.take("on_schema_change", SchemaChange)
        or ("append_new_columns" if moves_forward else None),
        # A span of time says nothing about a cursor that is not a time.
        (span if cursor and cursor.type == "timestamp" else "forward") if span else replay or None,
        reader.take("full_refresh", bool),
    )


def _cursor(reader: Reader, config: Config) -> Cursor | None:
    if not (column := reader.take("cursor", str)):
        return None
    kind = reader.take("cursor_type", Literal["timestamp", "integer"], required=True)
    is_whole = kind == "integer"
    size, limit, rolling = None, None, False
    if reader.take("incremental_mode", Literal["full", "microbatch"]) == "microbatch":
        rolling = (
            reader.take("microbatch_strategy", Literal["watermark", "rolling_window"])
            == "rolling_window"
        )
        size, limit = read_span(reader, "batch_size", is_whole), _batch_limit(reader, config.limits)
        if not size or not any(digit in size for digit in "123456789"):
            reader.fail("incremental_mode", "Microbatches need a batch_size above zero.")
        if rolling and is_whole:
            reader.fail("microbatch_strategy", "A rolling window needs cursor_type timestamp.")
    mode = reader.take("cursor_watermark_mode", Literal["all", "any"])
    return Cursor(
        column,
        kind,
        None if is_whole else reader.take("cursor_grain", Grain),
        spelling(reader.raw("cursor_start")),
        spelling(reader.raw("cursor_end")),
        read_span(reader, "lookback", is_whole),
        _cursor_inputs(reader.section("cursor_inputs")),
        mode == "all" if mode else config.moves_forward,
        rolling,
        size,
        limit,
        None if is_whole else read_future_distance(reader, "cap"),
    )


def _cursor_inputs(section: Reader) -> tuple[CursorInput, ...]:
    inputs = []
    for name, value in section.options.items():
        if not isinstance(value, Options):
            inputs.append(CursorInput(name, section.take(name, str, required=True) or ""))
            continue
        entry = section.section(name, f'Cursor input "{name}"')
        column, roles = entry.take("column", str, required=True), read_names(entry, "roles")
        if set(roles) - {"filter", "watermark"}:
            entry.fail("roles", "The roles of a cursor input are filter and watermark.")
        inputs.append(
            CursorInput(
                name,
                column or "",
                not roles or "filter" in roles,
                not roles or "watermark" in roles,
            )
        )
        entry.finish()
    return tuple(inputs)


def _batch_limit(reader: Reader, limits: Limits) -> tuple[int, LimitAction] | None:
    section = reader.section("microbatch_limit")
    most = read_count(reader, "max_microbatches") or limits.max_batches
    if not section.options:
        return (most, limits.batches_action) if most else None
    count, action = (
        section.take("max_batches", int, required=True),
        section.take("action", LimitAction),
    )
    if count is not None and count < 1:
        section.fail("max_batches", '"max_batches" must be at least 1.')
    section.finish()
    return count, action or "error"


def _history(reader: Reader, limits: Limits) -> History:
    strategy = reader.take("snapshot_strategy", Literal["timestamp", "check"], required=True)
    key, observed = tuple(read_names(reader, "unique_key")), reader.take("observed_at", str)
    updated = reader.take("updated_at", str, required=True) if strategy == "timestamp" else None
    checked = read_names(reader, "check_columns") if strategy == "check" else []
    form = (
        reader.take("historical_input", Literal["snapshot", "changes"], bool(updated))
        if observed
        else None
    )
    deletes = bool(reader.take("invalidate_hard_deletes", bool))
    initial = reader.take(
        "initial_valid_from", Literal["updated_at", "observed_at", "execution_time"]
    )
    faults = {
        "materialized": (not key, "A snapshot needs unique_key."),
        "snapshot_strategy": (
            strategy == "check" and not checked,
            "It needs check_columns, or [*].",
        ),
        "historical_input": (
            form == "changes" and (deletes or not updated),
            "Changes need snapshot_strategy timestamp, and cannot show hard deletes.",
        ),
        "initial_valid_from": (
            (initial == "updated_at" and not updated)
            or (initial == "observed_at" and not observed),
            f'initial_valid_from {initial} needs "{initial}".',
        ),
    }
    for option, (is_faulty, message) in faults.items():
        if is_faulty:
            reader.fail(option, message)
    change = reader.take("snapshot_schema_change", Literal["append_new_columns", "deny"])
    return History(
        key,
        updated,
        None if checked == ["*"] else tuple(checked),
        observed,
        form == "changes",
        deletes,
        reader.take("valid_from_column", str) or "valid_from",
        reader.take("valid_to_column", str) or "valid_to",
        initial,
        "fail" if change == "deny" else "append_new_columns",
        reader.take("snapshot_full_refresh", RefreshPolicy)
        or (limits.historical_refresh if observed else limits.current_refresh),
        reader.take("full_refresh", bool),
    )
