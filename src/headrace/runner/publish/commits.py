"""Committing what a run has changed, to its branch or by way of another."""

from headrace.lake.lake import Lake
from headrace.lake.versioning.commits import Changes, CommitMetadata, stage
from headrace.lake.versioning.merge import publish
from headrace.lake.versioning.protection import record_passed_build
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import Plan
from headrace.runner.publish.merge_checks import QueryRowChecker
from headrace.runner.publish.recorded_checks import commit_checks


def commit_changes(
    plan: Plan,
    request: RunRequest,
    lake: Lake,
    base: Snapshot,
    changes: Changes,
    note: CommitMetadata,
    began_at: Snapshot,
) -> tuple[Snapshot, Changes]:
    """The branch's new tip, and what this run has changed there.

    If another writer has moved the branch meanwhile, the changes are merged with theirs. `began_at`
    is the `base` of the run's first commit.
    """
    branch = request.branch or MAIN
    checks = commit_checks(plan, lake, base, request.strict)
    row_checker = QueryRowChecker(lake, plan.project.config)
    if not request.via:
        return publish(branch, base, changes, note, row_checker, checks), changes
    from headrace.lake.versioning.via import Via

    record_passed(plan, request, began_at, built := stage(base, changes, note, checks=checks))
    base.store.flush()
    before, _, after = Via(request.via, branch, row_checker).publish(base, built)
    return after, {name: after.get(name) for name in before.differences(after)}


def record_passed(plan: Plan, request: RunRequest, began_at: Snapshot, commit: Snapshot) -> None:
    """Note that a build has passed on this commit, as a protected branch may require."""
    if request.command == "build":
        record_passed_build(began_at, commit, request.run_id, plan.covers_project)
