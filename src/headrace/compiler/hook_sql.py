"""A SQL hook's text: its arguments, its `@@CTX:` variables, and the nodes that it reads."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.core.names import TableName, literal
from headrace.core.sql_text import Edit, SqlText, masked, spans, spliced
from headrace.pipeline.env_vars import escaped, opening_quote
from headrace.pipeline.nodes import Node

#: In masked SQL, `@name` or `@'name'`.
_ARGUMENT = re.compile(r"(?<![\w@])@(?!(?:py|sql)\.)(?:(?P<raw>[A-Za-z_]\w*)(?P<call>\()?|'+)")
#: A variable has two parts, so that a name can go on after it.
_CONTEXT = re.compile(r"@@CTX:(\w+(?:\.\w+)?)")
_BEFORE_READ = re.compile(r"\b(from|join|using)\s+\Z", re.IGNORECASE)
_BEFORE_WRITE = re.compile(r"\b(into|update|delete\s+from|truncate|table)\s+\Z", re.IGNORECASE)


def with_arguments(body: SqlText, arguments: Mapping[str, Any]) -> SqlText:
    edits: list[Edit] = []
    used = set()
    for use in _ARGUMENT.finditer(masked(body.text)):
        name = use["raw"] or body.text[use.start() + 2 : use.end() - 1]
        if name in arguments:
            end = use.end("raw") if use["raw"] else use.end()
            edits.append((use.start(), end, _as_sql(name, arguments[name], bool(use["raw"]))))
            used.add(name)
        elif not use["call"]:
            raise ProjectError(f'It needs the argument "{name}" ({body.place(use.start())}).')
    if unused := arguments.keys() - used:
        raise ProjectError(f"Its SQL ({body.start}) has no use for {listed(sorted(unused))}.")
    return body.edited(edits)


def _as_sql(name: str, value: Any, is_raw: bool) -> str:
    if isinstance(value, dict):
        raise ProjectError(f'The argument "{name}" must be a single value or a list.')
    if isinstance(value, list):
        return ", ".join(_as_sql(name, item, is_raw) for item in value)
    if isinstance(value, str):
        return value if is_raw else literal(value)
    return "NULL" if value is None else str(value).upper()


def with_context(sql: SqlText, context: Mapping[str, str]) -> SqlText:
    edits: list[Edit] = []
    for kind, start, end in spans(sql.text):
        quote = "" if kind == "code" else opening_quote(sql.text, start)
        for use in () if kind == "comment" else _CONTEXT.finditer(sql.text, start, end):
            if use[1] not in context:
                hint = did_you_mean(use[1], context, f"A hook has {listed(context, 12)}.")
                raise ProjectError(f'There is no variable "CTX:{use[1]}".{hint}')
            edits.append((*use.span(), escaped(context[use[1]], quote)))
    return sql.edited(edits)


def writing_to_origins(sql: str, nodes: Mapping[TableName, Node]) -> str:
    """A statement that changes a source changes the table that the source stands for."""
    edits = [
        (start, end, node.origin.sql)
        for node, before, start, end in _named(sql, nodes, "")
        if node.origin and _BEFORE_WRITE.search(before)
    ]
    return spliced(sql, edits)


def nodes_read(sql: str, nodes: Mapping[TableName, Node], namespace: str) -> Iterator[TableName]:
    """The nodes that a reference has been expanded to, or whose plain name follows FROM or JOIN."""
    for node, before, start, end in _named(sql, nodes, namespace):
        if node.routine or sql[start:end] == node.table.sql or _BEFORE_READ.search(before):
            yield node.table


def _named(
    sql: str, nodes: Mapping[TableName, Node], namespace: str
) -> Iterator[tuple[Node, str, int, int]]:
    """Each node that is named, with the code just before the name, and the name's range."""
    from headrace.core.statements import mentions

    code = masked(sql)
    for parts, start, end, _ in mentions(sql):
        *_, schema, name = namespace, *parts
        function = code[end:].lstrip().startswith("(") and nodes.get(TableName(schema, f"{name}()"))
        if node := function or nodes.get(TableName(schema, name)):
            yield node, code[:start].rstrip()[-40:] + " ", start, end
