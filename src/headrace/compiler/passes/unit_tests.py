"""Turn each unit test and scenario into a small pipeline: real nodes on its fixtures."""

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.passes.expand import Expander
from headrace.core.errors import ProjectError
from headrace.pipeline.checks import Check, Test
from headrace.pipeline.graph import Graph


def compile_tests(graph: Graph, context: CompileContext) -> Graph:
    if not any(isinstance(check, Test) for check in graph.checks):
        return graph
    from headrace.compiler.unit_tests import TestCompiler

    expander = Expander(graph, context)

    def compiled(check: Check) -> Check | None:
        if not isinstance(check, Test):
            return check
        try:
            return TestCompiler(check, graph, context, expander).build()
        except ProjectError as error:
            context.problems += error.at(check.place)
            return None

    return replace(graph, checks=tuple(filter(None, context.batches.each(compiled, graph.checks))))
