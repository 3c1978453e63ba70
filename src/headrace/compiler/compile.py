"""The passes, in order."""

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.context import CompileContext
from headrace.compiler.passes.actions import link_actions
from headrace.compiler.passes.bind import bind
from headrace.compiler.passes.contracts import check_contracts
from headrace.compiler.passes.cursors import link_cursors
from headrace.compiler.passes.declare import declare
from headrace.compiler.passes.declared_lineage import follow_lineage
from headrace.compiler.passes.expand import expand
from headrace.compiler.passes.exports import check_exports
from headrace.compiler.passes.hooks import link_hooks
from headrace.compiler.passes.order import order
from headrace.compiler.passes.parse import BrokenOutline, confirm_outlines, parse
from headrace.compiler.passes.renames import check_renames
from headrace.compiler.passes.resolve import resolve
from headrace.compiler.passes.unit_tests import compile_tests
from headrace.compiler.pinned_inputs import with_pinned_inputs
from headrace.compiler.query_cache import QueryCache
from headrace.core.errors import Place, error_count
from headrace.lake.format.objects import Owner
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.graph import Graph
from headrace.project.project import Project

STRUCTURE = (
    *(declare, check_renames, link_actions, expand, parse, link_hooks),
    *(resolve, order, link_cursors),
)
TYPES = (bind, confirm_outlines, check_contracts, follow_lineage)


def compile_project(
    project: Project,
    snapshot: Snapshot | None,
    owner: Owner,
    tracker: ReadTracker | None = None,
    sql_analysis: bool = True,
    before_loading: bool = False,
    cache: bool = True,
) -> Graph:
    """The graph, with every problem that can be found without running anything.

    A pass that finds a node broken takes its code away, so that no fault is reported twice.
    """
    binds = sql_analysis and project.config.sql_analysis
    snapshot = with_pinned_inputs(project, snapshot, tracker)

    def run_passes(may_outline: bool) -> tuple[Graph, CompileContext]:
        graph, is_complete = Graph({}, ()), False
        query_cache = QueryCache(project.config.root if cache else None)
        context = CompileContext(
            project, snapshot, owner, before_loading, query_cache, tracker, may_outline
        )
        try:
            with context:
                for each in (*STRUCTURE, *(TYPES if binds else ()), compile_tests, check_exports):
                    graph = each(graph, context)
            is_complete = binds and not before_loading and not error_count(context.problems)
        finally:
            query_cache.save(is_complete, project.config.variables.from_environment.values())
        return graph, context

    try:
        graph, context = run_passes(may_outline=binds)
    except BrokenOutline:  # The cache now has nearly all that the second go needs.
        graph, context = run_passes(may_outline=False)
    problems = sorted(set(context.problems), key=lambda p: (p.place or Place(""), p.message))
    return replace(
        graph, schemas=context.schemas, lacking=dict(context.lacking), problems=tuple(problems)
    )
