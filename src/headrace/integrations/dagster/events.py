"""A run's result as Dagster's events."""

from collections.abc import Iterator, Sequence
from typing import Any

from dagster import AssetCheckResult, AssetCheckSeverity, MaterializeResult

from headrace.integrations.dagster.dag import Entry
from headrace.integrations.dagster.subset import Subset


def materializations(result: Entry, subset: Subset) -> Iterator[MaterializeResult[Any]]:
    """An event for each selected asset that the run published, parents first."""
    if not result.get("commit"):
        return
    outcomes = {outcome["id"]: outcome for outcome in result.get("nodes", ())}
    for name, node in subset.dag.nodes.items():
        if name not in subset.assets or node.get("materialization_type") == "ephemeral":
            continue
        outcome = outcomes.get(subset.dag.loader_of(name) or name, {})
        if outcome.get("status") in ("built", "reused") and outcome.get("materialized", True):
            yield MaterializeResult(
                asset_key=subset.assets[name], metadata=_metadata(outcome, result)
            )


def check_results(results: Sequence[Entry], subset: Subset) -> Iterator[AssetCheckResult]:
    """An event for each check that ran. If one ran twice, the build's result counts."""
    outcomes = {
        outcome["id"]: outcome
        for result in reversed(results)
        for outcome in result.get("checks", ())
        if outcome["status"] != "skipped"
    }
    for name, key in subset.checks:
        if not (outcome := outcomes.get(name)):
            continue
        warns = outcome["status"] == "warned"
        yield AssetCheckResult(
            asset_key=key.asset_key,
            check_name=key.name,
            passed=outcome["status"] == "passed",
            severity=AssetCheckSeverity.WARN if warns else AssetCheckSeverity.ERROR,
            description=outcome.get("message"),
            metadata=outcome.get("metadata"),
        )


def _metadata(outcome: Entry, result: Entry) -> dict[str, Any]:
    metadata = {
        **(outcome.get("metadata") or {}),
        **{field: result[field] for field in ("commit", "branch", "run_id")},
        **{f"headrace/{field}": outcome[field] for field in ("status", "reason", "seconds")},
    }
    if outcome.get("rows") is not None:
        metadata["dagster/row_count"] = outcome["rows"]
    return metadata
