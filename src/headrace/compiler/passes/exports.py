"""Check the project's exports, which would otherwise fail only after a commit."""

from headrace.compiler.context import CompileContext
from headrace.compiler.export_selection import select_tables
from headrace.core.errors import Problem, ProjectError, error_count
from headrace.pipeline.graph import Graph
from headrace.project.settings.exports import destination_of


def check_exports(graph: Graph, context: CompileContext) -> Graph:
    config, is_complete = context.config, not error_count(context.problems)
    for export in config.exports:
        try:
            if not export.has_variables:
                destination_of(export, config)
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
