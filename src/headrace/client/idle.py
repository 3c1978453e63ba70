"""A build with nothing to do, told from the stamps of files without compiling or planning."""

from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from headrace.client.memos import Memo
from headrace.client.request import Request
from headrace.core.results import UNCHANGED, Listener, RunResult, RunStarted
from headrace.lake.lake import Lake
from headrace.lake.run_records import RunRecord, RunReport, record_end, restarted
from headrace.lake.versioning.refs import head
from headrace.lake.versioning.snapshot import Snapshot
from headrace.model.updates import Bounds
from headrace.project.settings.config import Choices, Config
from headrace.runner.options import RunOptions
from headrace.workers.reads import Observation, Observer, note_paths

if TYPE_CHECKING:
    from headrace.planner.plan import Plan


class _Idle(Struct, frozen=True):
    result: RunResult
    #: As the record of the run that foresaw it has them.
    run: RunRecord
    #: The data files of the build's tables, with their sizes.
    files: dict[str, int]
    #: The environment variables that its Python read.
    variables: list[Observation]


class IdleBuilds:
    def __init__(
        self, config: Config, choices: Choices, lake: Lake, request: Request, options: RunOptions
    ) -> None:
        self._config, self._lake, self._options = config, lake, options
        self._applies = (
            (request.purpose, request.bounds) == ("build", Bounds())
            and request.cache
            and not (request.full_refresh or options.dry_run)
        )
        asked = (request, options.branch, options.prune, options.memory_limit, lake.address)
        self._memo = Memo("build", _Idle, config, choices, request.parameters, *asked)

    def repeat(self, base: Snapshot, listener: Listener) -> RunResult | None:
        """The build's result, if one foresaw it and nothing has changed since."""
        options, storage = self._options, self._lake.storage
        idle, changed = (self._applies and self._memo.recall(base.id)) or (None, None)
        if not idle or changed or not all(map(storage.is_sealed, idle.files, idle.files.values())):
            return None
        observer, root = Observer(), self._config.root
        if any(observer.now(root, each.read) != each for each in idle.variables):
            return None
        if not head(base.store, options.branch):
            return None
        result = replace(idle.result, run_id=options.run_id)
        listener(RunStarted(result.run_id, result.branch, len(result.nodes), len(result.checks)))
        for node in result.nodes:
            listener(node)
        for check in result.checks:
            listener(check)
        record_end(base.store, restarted(idle.run, result.run_id), RunReport(result, {}), base.id)
        base.store.flush()
        return result

    def foresee(
        self, plan: "Plan", base: Snapshot, result: RunResult, observed: set[Observation]
    ) -> None:
        """Note what the next build will find, after one in which all can be reused.

        `observed` is all that its Python read.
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
        witness = self._config.witness
        note_use(plan.environments, witness)
        note_paths(self._config.root, observed, witness)
        for recipe in [*(s.recipe for s in plan.steps.values()), *(s.recipe for s in plan.checks)]:
            for listing in recipe.files:
                if witness.matches(listing.root, listing.pattern) != dict(listing.stamps):
                    return
        versions = filter(None, map(tip.get, plan.steps))
        files = {file.path: file.size for version in versions for file in self._lake.files(version)}
        nodes = (replace(n, status="reused", reason=UNCHANGED, seconds=0.0) for n in result.nodes)
        idle = replace(result, nodes=tuple(nodes), published=())
        variables = [each for each in observed if each.read.is_of_variables]
        self._memo.keep(tip.id, _Idle(idle, run, files, variables))
