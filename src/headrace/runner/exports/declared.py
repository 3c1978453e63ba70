"""Running the project's exports. One that fails does not stop the others."""

import time
from collections.abc import Iterator

from headrace.core.errors import ExportError, Problem, counted
from headrace.core.results import UNCHANGED, NodeResult, Started
from headrace.pipeline.exports import DeclaredExport, Exported
from headrace.pipeline.graph import Graph
from headrace.runner.exports.progress import note_progress
from headrace.runner.exports.send import Exporter
from headrace.runner.report import Report, explained
from headrace.workspace.open_lake import OpenLake
from headrace.workspace.workspace import Workspace


def export_in_run(workspace: Workspace, opened: OpenLake, graph: Graph, report: Report) -> None:
    """Each export is reported as a node of the run."""
    for result, _ in _each(Exporter(workspace, opened, graph), opened, report):
        report.node(result)


def export_all(workspace: Workspace, opened: OpenLake, replace: bool = False) -> list[Exported]:
    """Raises an ExportError with all failures, once every export has been tried."""
    outcomes = list(_each(Exporter(workspace, opened, replace=replace), opened))
    if errors := [Problem(result.error) for result, _ in outcomes if result.error]:
        raise ExportError(*errors)
    return [done for _, done in outcomes if done]


def export_after_commit(workspace: Workspace, opened: OpenLake, commit: str) -> None:
    """For a commit that no build made, such as a merge, an import or a rollback."""
    stands = f"Commit {commit[:12]} was published, and stands. The next build exports it."
    try:
        for done in export_all(workspace, opened):
            if done.changed:
                workspace.notify(f"Exported {_summary(done)}.")
    except ExportError as error:
        raise ExportError(*error.problems, stands) from error
    except KeyboardInterrupt:
        workspace.notify(stands)
        raise


def _each(
    exporter: Exporter, opened: OpenLake, report: Report | None = None
) -> Iterator[tuple[NodeResult, Exported | None]]:
    commits: set[str | None] = set()
    note_progress(opened.config, None)
    for export in opened.config.exports:
        if report:
            report.emit(Started(export.id))
        result, done = _attempt(exporter, export)
        commits.add(done.commit if done else None)
        yield result, done
    if len(commits) == 1:
        note_progress(opened.config, commits.pop())


def _attempt(exporter: Exporter, export: DeclaredExport) -> tuple[NodeResult, Exported | None]:
    began = time.perf_counter()
    try:
        done = exporter.export_declared(export)
    except Exception as error:
        message = explained(error, f"Export {export.name}", export.place)
        return NodeResult(export.id, "failed", "the next build tries again", error=message), None
    if not done.changed:
        return NodeResult(export.id, "reused", UNCHANGED), done
    seconds = time.perf_counter() - began
    return NodeResult(export.id, "built", f"exported {_summary(done)}", done.rows, seconds), done


def _summary(done: Exported) -> str:
    return f"{counted(len(done.changed), 'table')} to {done.destination}"
