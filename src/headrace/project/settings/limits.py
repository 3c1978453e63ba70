"""Limits on what a build may do: its time, its size, and its rewriting of history."""

from typing import Literal

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.core.units import seconds_in
from headrace.pipeline.policies import RefreshPolicy
from headrace.project.syntax.options import Reader


class Limits(Struct, frozen=True):
    #: In seconds: for a build's models and checks together, for a unit test, and for a scenario.
    build: float | None = None
    test: float | None = None
    scenario: float | None = None
    max_models: int | None = None
    #: The project's own advice to whoever meets `max_models`.
    remediation: str = ""
    #: For a microbatch model that has no limit of its own.
    max_batches: int | None = None
    batches_action: Literal["error", "warn"] = "error"
    #: The default `snapshot_full_refresh`, without and with `observed_at`.
    current_refresh: RefreshPolicy = "deny"
    historical_refresh: RefreshPolicy = "require_confirmation"


def read_limits(top: Reader, settings: Reader, target: Reader) -> Limits:
    """`target` is the active target's `execution_limits`, which win over `settings`."""
    microbatches, snapshots = top.section("microbatches"), top.section("snapshots")
    batches, default = microbatches.section("limits"), Limits()
    test, scenario = (
        read_time_limit(target, key, read_time_limit(settings, key))
        for key in ("test_timeout", "scenario_timeout")
    )
    limits = Limits(
        read_time_limit(target, "max_duration"),
        test,
        scenario,
        read_count(target, "max_models"),
        (target.take("remediation", str) or "").strip(),
        read_count(batches, "max_batches"),
        batches.take("action", Literal["error", "warn"]) or default.batches_action,
        snapshots.take("current_state_full_refresh", RefreshPolicy) or default.current_refresh,
        snapshots.take("historical_full_refresh", RefreshPolicy) or default.historical_refresh,
    )
    for section in (target, microbatches, batches, snapshots):
        section.finish()
    return limits


def read_time_limit(reader: Reader, key: str, default: float | None = None) -> float | None:
    """In seconds. None if it is "disabled"."""
    if (text := reader.take(key, str)) is None or text.lower() == "disabled":
        return default if text is None else None
    try:
        if seconds := seconds_in(text):
            return seconds
        reader.fail(key, f'"{key}" must be above zero, or "disabled".')
    except ProjectError as error:
        reader.fail(key, str(error))
    return None


def read_count(reader: Reader, key: str) -> int | None:
    count: int | None = reader.take(key, int)
    if count is not None and count < 1:
        reader.fail(key, f'"{key}" must be at least 1.')
    return count
