"""Expanding a query from outside the project's files, as if it were one of them."""

from headrace.compiler.checked import owner_of
from headrace.compiler.context import CompileContext
from headrace.compiler.passes.declare import declare
from headrace.compiler.passes.expand import Expander
from headrace.compiler.query_cache import QueryCache
from headrace.core.errors import ProjectError
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.project.project import Project


def expanded_query(project: Project, text: SqlText) -> str:
    """Plain SQL in place of macros, variables, parameters and references. No model is compiled."""
    owner = owner_of(project.config)
    with CompileContext(project, None, owner, False, QueryCache(None)) as context:
        expander = Expander(declare(Graph({}, ()), context), context)
        known = len(context.problems)
        if code := expander.expanded(SqlCode(text), {}):
            return code.text.text
        # With no mistake of its own, it names something whose file cannot be read.
        raise ProjectError(*context.problems[known:] or context.problems)
