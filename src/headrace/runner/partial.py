"""Updating a plain SQL table in part."""

import time

from msgspec.structs import replace

from headrace.core.results import Extent
from headrace.engine.session import Session
from headrace.increments.state import Baseline, size_of
from headrace.lake.format.objects import Result
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node, label
from headrace.runner.outputs import Outputs
from headrace.sql.reasons import RunWhole, WholeReason


def update_in_part(
    session: Session, outputs: Outputs, node: Node, baseline: Baseline
) -> tuple[Result, Extent]:
    """Raises RunWhole if that is what the caller must do."""
    if baseline.is_current and session.lake.is_whole(baseline.table):
        return Result(baseline.table, baseline.selects), Extent("partial", 0, 0)
    if not isinstance(node.code, SqlCode):
        raise RunWhole(WholeReason.PYTHON)
    if not baseline.has_same_code:
        raise RunWhole(WholeReason.PYTHON_INPUT)
    query = replace(node.code.compiled, selects=baseline.selects)
    size = sum(map(size_of, baseline.after.values()))
    if size < baseline.least_size and not any(table.is_function for table in query.reads):
        raise RunWhole(WholeReason.SMALL)
    from headrace.increments.update import Build, Method, update

    build = Build(
        node.name, query, outputs.definition, baseline.table, baseline.before, baseline.after
    )
    began = time.perf_counter()
    done = update(session, build, outputs.changes)
    # Of a sole input only the change is read, unless keys are looked up. That change is checked.
    if done.method is Method.KEYS or len(baseline.after) > 1:
        files = {
            label(name): session.lake.files(t) for name, t in outputs.stored_under(node).items()
        }
        session.lake.integrity.check_inputs(files, time.perf_counter() - began)
    extent = Extent("partial", done.change.added.count, done.change.removed.count)
    return Result(done.table, baseline.selects), extent
