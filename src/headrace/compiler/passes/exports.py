"""Check the project's exports, which would otherwise fail only after a commit."""

from headrace.compiler.context import CompileContext
from headrace.compiler.export_selection import select_tables
from headrace.core.errors import Problem, ProjectError, error_count
from headrace.pipeline.exports import DeclaredExport, Destination
from headrace.pipeline.graph import Graph
from headrace.project.settings.exports import destination_of


def check_exports(graph: Graph, context: CompileContext) -> Graph:
    config, is_complete = context.config, not error_count(context.problems)
    workbooks: dict[Destination, DeclaredExport] = {}
    for export in config.exports:
        try:
            to = None if export.has_variables else destination_of(export, config)
            if to and to.kind == "workbook" and workbooks.setdefault(to, export) != export:
                message = f"Export {workbooks[to].name} writes this workbook too. Join the two."
                raise ProjectError(message, place=export.place)
        except ProjectError as error:
            context.problems += error.problems
        try:
            if is_complete:
                select_tables(
                    export.select, export.exclude, config.namespace, context.snapshot, lambda: graph
                )
        except ProjectError as error:  # Only a warning, as the table may be imported later.
            context.problems.append(
                Problem(f"Export {export.name}: {error}", export.place, "warning")
            )
    return graph
