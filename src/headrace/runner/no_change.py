"""The shortcut for a build with nothing to do, which neither compiles nor plans.

A build after which everything can be reused saves the result that its repetition would give. The
next build returns that, if the request, the commit and all that the first one read are the same.

Loaders and tasks always run. For a project that has any, the next build plans only those, and gives
the saved results of the models and checks if the loaders change no table and no input file.

If only the queries of some SQL models have changed, the next build compiles the project, but plans
only what those models can reach. It gives the saved results of the rest.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.results import UNCHANGED, Listener, NodeResult, RunResult, RunStarted
from headrace.core.secrets.digests import keyed_digest
from headrace.lake.format.records import RunRecord, RunReport
from headrace.lake.lake import Lake
from headrace.lake.run_records import record_end, restarted
from headrace.lake.versioning.refs import head
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import Bounds, RunRequest
from headrace.project.settings.config import Config
from headrace.workers.reads import Observation, Observer, note_paths
from headrace.workspace.command_cache import CommandCache

if TYPE_CHECKING:
    from headrace.planner.plan import Plan


class Saved(Struct, frozen=True):
    #: Of the models and checks.
    result: RunResult
    #: The results of the exports. A build with more to do than repeat them all has its own.
    exports: tuple[NodeResult, ...]
    #: The record of the run that saved this, which the next one's is copied from.
    run: RunRecord
    #: By the key of each of the build's tables, its data files with their sizes.
    files: dict[str, dict[str, int]]
    #: The environment variables that its Python read.
    variables: list[Observation]
    #: A digest of the project's actions, if it has any. Their results are not in `result`.
    actions: str | None
    #: The `headers` of the SQL models whose edits can change nothing but what is downstream.
    headers: dict[str, str]


class LastBuild(NamedTuple):
    saved: Saved
    #: The files of SQL models that have changed since, with the headers that they had.
    edited: dict[str, str]


class SavedModels(NamedTuple):
    """What a build with a narrowed plan has in place of its other models and checks."""

    result: RunResult
    #: Whether all that they read outside the lake is still as it was.
    still_hold: Callable[[], bool]


class NoChangeShortcut:
    def __init__(
        self, config: Config, lake: Lake, request: RunRequest, tracker: ReadTracker
    ) -> None:
        self._tracker = tracker
        self._config, self._lake, self._run_id = config, lake, request.run_id
        redoes = request.full_refresh or request.bounds != Bounds() or not request.cache
        self._applies = request.publishes and not redoes
        asked = replace(request, run_id="", deadline=None)
        self._cache = CommandCache("build", Saved, config, tracker, asked, lake.address)

    def recall(self, base: Snapshot) -> LastBuild | None:
        """What the last build saved. None if anything but SQL models has changed."""
        storage = self._lake.storage
        saved, changed = (self._applies and self._cache.recall(base.id)) or (None, {})
        if (
            not saved
            or not changed.keys() <= saved.headers.keys()
            or not all(
                storage.is_sealed(*file) for each in saved.files.values() for file in each.items()
            )
        ):
            return None
        observer, root = Observer(), self._config.root
        if any(observer.now(root, each.read) != each for each in saved.variables):
            return None
        edited = {path: saved.headers[path] for path in changed}
        return LastBuild(saved, edited) if head(base.store, saved.result.branch) else None

    def models_for(self, last: LastBuild, plan: "Plan", base: Snapshot) -> SavedModels | None:
        """None unless the project that has been read since is the one that it was saved for.

        Importing a file may declare other actions than before, even if no file has changed.
        """
        models = SavedModels(last.saved.result, lambda: self.recall(base) == last)
        if last.saved.actions != _digest_of_actions(plan):
            return None
        return models if models.still_hold() else None

    def take(self, saved: Saved, base: Snapshot, listener: Listener) -> RunResult:
        """Report and record the saved result as this run's."""
        result = replace(
            saved.result, run_id=self._run_id, nodes=saved.result.nodes + saved.exports
        )
        listener(RunStarted(result.run_id, result.branch, len(result.nodes), len(result.checks)))
        for node in result.nodes:
            listener(node)
        for check in result.checks:
            listener(check)
        record_end(base.store, restarted(saved.run, result.run_id), RunReport(result, {}), base.id)
        base.store.flush()
        return result

    def prepare(
        self,
        plan: "Plan",
        base: Snapshot,
        result: RunResult,
        observed: set[Observation],
        last: LastBuild | None,
    ) -> None:
        """Save the shortcut for the next build, given this one's last plan and all that it read.

        If the plan was narrowed, all that the `last` build read counts too.
        """
        from headrace.workers.environments import note_use

        if not (self._applies and result.commit and result.status == "success"):
            return
        tip = Snapshot(base.store, result.commit)
        follows = tip.commit.parents == (base.id,) and tip.commit.run_id == result.run_id
        is_own = tip.id == base.id or follows
        run = base.store.recall("run", result.run_id, RunRecord)
        if not is_own or not run or result.problems != plan.graph.problems or result.dropped:
            return
        note_use(plan.environments, self._tracker)
        note_paths(self._config.root, observed, self._tracker)
        for spec in [*(s.spec for s in plan.steps.values()), *(s.spec for s in plan.checks)]:
            for listing in spec.files:
                if self._tracker.matches(listing.root, listing.pattern) != dict(listing.stamps):
                    return
        files = {
            table.key: {file.path: file.size for file in self._lake.files(version)}
            for table in plan.steps
            if (version := tip.get(table))
        }
        variables = {each for each in observed if each.read.is_of_variables}
        headers, ids = self._editable(plan), plan.ids
        if last and plan.edited:
            files = last.saved.files | files
            variables.update(last.saved.variables)
            headers = dict(headers.items() & last.saved.headers.items())
            ids.update(node.id for node in last.saved.result.nodes)
            ids.update(check.id for check in last.saved.result.checks)
            self._cache.inherit(besides=plan.edited)
        actions = _digest_of_actions(plan)
        repeated = _as_repeated(result, ids, {export.id for export in self._config.exports})
        saved = Saved(*repeated, run, files, list(variables), actions, headers)
        self._cache.keep(tip.id, saved)

    def _editable(self, plan: "Plan") -> dict[str, str]:
        """A hook may write any table, and Python may read a model's file. No edge shows either."""
        if plan.is_live or not plan.covers_project:
            return {}
        shared = self._tracker.noted_twice
        return {path: each for path, each in plan.project.headers.items() if path not in shared}


def _as_repeated(
    result: RunResult, ids: set[str], exported: set[str]
) -> tuple[RunResult, tuple[NodeResult, ...]]:
    """The result of the models and checks with these ids, and those of the `exported`."""
    nodes = [
        replace(node, status="reused", reason=UNCHANGED, seconds=0.0, extent=None)
        for node in result.nodes
    ]
    models = tuple(node for node in nodes if node.id in ids)
    checks = tuple(check for check in result.checks if check.id in ids)
    exports = tuple(replace(node, rows=None) for node in nodes if node.id in exported)
    return replace(result, nodes=models, checks=checks, published=()), exports


def _digest_of_actions(plan: "Plan") -> str | None:
    """It is keyed, as the address of a source may hold a password."""
    return keyed_digest(repr(plan.graph.actions)) if plan.graph.actions else None
