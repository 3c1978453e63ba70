"""`@@@name` in a model's SQL, which the model's materialization fills in."""

import re
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from headrace.core.errors import Problem, ProjectError, did_you_mean
from headrace.core.sql_text import SqlText, spans
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.updates import Custom
from headrace.project.settings.variables import spelling

_PLACEHOLDER = re.compile(r"@@@([A-Za-z_]\w*)")
#: Takes the place of `@@@` while macros and variables are expanded.
MARK = "__placeholder__"


def with_placeholders(node: Node, problems: list[Problem]) -> Node:
    """The model with each default in its query, which is compiled and tested so.

    Its materialization gets the query with the placeholders.
    """
    update, code = node.update, node.code
    if not (code and isinstance(update, Custom) and update.writes):
        return node
    if not isinstance(code, SqlCode):
        message = f"The materialization {update.name} runs a model's SQL, and this one is Python."
        problems.append(Problem(message, node.place))
        return node
    defaults = {k: spelling(v) or "" for k, v in node.properties.get("placeholders", {}).items()}
    try:
        query = SqlCode(_replaced(code.text, defaults, defaults.__getitem__))
    except ProjectError as error:
        problems += error.problems
        return node
    template = _replaced(code.text, defaults, lambda name: MARK + name)
    return replace(node, code=query, update=replace(update, template=template, defaults=defaults))


def _replaced(sql: SqlText, defaults: Mapping[str, str], value: Callable[[str], str]) -> SqlText:
    edits = []
    for kind, start, end in spans(sql.text):
        for use in () if kind == "comment" else _PLACEHOLDER.finditer(sql.text, start, end):
            if use[1] not in defaults:
                hint = did_you_mean(use[1], defaults, "Give it a default under `placeholders`.")
                message = f'There is no placeholder "{use[1]}".{hint}'
                raise ProjectError(message, place=sql.place(use.start()))
            edits.append((*use.span(), value(use[1])))
    return sql.edited(edits)
