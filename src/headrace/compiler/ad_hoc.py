"""Expanding a query from outside the project's files, as if it were one of them."""

from collections.abc import Mapping

from headrace.compiler.checked import owner_of
from headrace.compiler.context import CompileContext
from headrace.compiler.passes.declare import declare
from headrace.compiler.passes.expand import Expander
from headrace.compiler.query_cache import QueryCache
from headrace.core.errors import ProjectError
from headrace.core.names import fold
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.project.project import Project


def expanded_query(project: Project, text: SqlText, other_calls: Mapping[int, str]) -> str:
    """Plain SQL in place of macros, variables, parameters and references. No model is compiled.

    `other_calls` has, by its offset, each name in `@name(` that is no macro. A space keeps those
    of DuckDB's functions from being reported as misspelt macros.
    """
    owner = owner_of(project.config)
    with CompileContext(project, None, owner, False, QueryCache(None)) as context:
        listing = "SELECT function_name FROM duckdb_functions()"
        functions = set(context.session.execute(listing)) if other_calls else ()
        text = text.edited(
            [(at, at, " ") for at, name in other_calls.items() if (fold(name),) in functions]
        )
        expander = Expander(declare(Graph({}, ()), context), context)
        known = len(context.problems)
        if code := expander.expanded(SqlCode(text), {}):
            return code.text.text
        # With no mistake of its own, it names something whose file cannot be read.
        raise ProjectError(*context.problems[known:] or context.problems)
