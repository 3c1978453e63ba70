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
from headrace.compiler.passes.parse import parse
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
TYPES = (bind, check_contracts, follow_lineage)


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
    graph, binds = Graph({}, ()), sql_analysis and project.config.sql_analysis
    snapshot = with_pinned_inputs(project, snapshot, tracker)
    query_cache = QueryCache(project.config.root if cache else None)
    context = CompileContext(project, snapshot, owner, before_loading, query_cache, tracker, binds)
    with context:
        for compiler_pass in (*STRUCTURE, *(TYPES if binds else ()), compile_tests, check_exports):
            graph = compiler_pass(graph, context)
    is_complete = binds and not before_loading and not error_count(context.problems)
    query_cache.save(is_complete, private=project.config.variables.from_environment.values())
    problems = sorted(set(context.problems), key=lambda p: (p.place or Place(""), p.message))
    return replace(
        graph, schemas=context.schemas, lacking=dict(context.lacking), problems=tuple(problems)
    )
