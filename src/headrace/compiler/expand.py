"""Replace references by table names, and parameters by their values."""

import re
from collections import defaultdict

from headrace.compiler.context import Context
from headrace.compiler.fragments import rewritten
from headrace.graph.code import SqlCode
from headrace.graph.errors import ProjectError, did_you_mean, listed
from headrace.graph.names import Scalar, TableName, fold, parameter_value
from headrace.graph.nodes import Graph, Node
from headrace.graph.sqltext import Edit, masked, spans
from headrace.project.parameters import no_such_parameter

_PLACEHOLDER = re.compile(
    r"""(?=[_$@{])(?:(?<![\w$])(?:
        __(?P<call>ref|source|seed|udf|table_fn|dbt_ref)\s*\((?:\s*(?P<name>"+|'+)\s*\))?
      | \$(?P<parameter>[A-Za-z_]\w*)
      | (?P<macro>@(?:py|sql)\.\w+|@@+\w+|@[A-Za-z_]\w*(?=\()))
      | (?P<jinja>\{\{\s*\w+\s*[(}]|\{%))""",
    re.VERBOSE,
)
_VARIABLE_IN_TEXT = re.compile(r"(?<!\w)@@[A-Za-z_][\w:]*")


def expand(graph: Graph, context: Context) -> Graph:
    return rewritten(graph, context, _Expander(graph, context).expanded)


class _Expander:
    def __init__(self, graph: Graph, context: Context) -> None:
        self._context = context
        self._named: dict[tuple[str, str], list[Node]] = defaultdict(list)
        for node in graph.nodes.values():
            spellings = {node.name, node.name.rpartition(".")[2]}
            for spelling in spellings | ({str(node.table)} if node.kind == "model" else set()):
                self._named[node.kind, fold(spelling)].append(node)

    def expanded(self, code: SqlCode, _: TableName | None) -> SqlCode | None:
        sql, broken = code.text, False
        edits: list[Edit] = []
        used: dict[str, Scalar] = {}
        for match in _PLACEHOLDER.finditer(masked(sql.text)):
            try:
                if name := match["parameter"]:
                    used[name] = self._value(name)
                    edits.append((*match.span(), parameter_value(used[name])))
                else:
                    edits.append((*match.span(), self._table(match, sql.text).sql))
            except ProjectError as error:
                self._context.problems += error.at(sql.place(match.start()))
                broken = True
        if self._context.config.format == "sqlbuild" and "@@" in sql.text:
            for kind, start, end in spans(sql.text):
                if kind in ("string", "name") and (
                    found := _VARIABLE_IN_TEXT.search(sql.text, start, end)
                ):
                    self._context.fail(_unsupported(found[0]), sql.place(found.start()))
        return None if broken else SqlCode(sql.edited(edits), parameters=used)

    def _value(self, name: str) -> Scalar:
        declared, values = self._context.config.parameters, self._context.project.parameters
        if name not in declared:
            raise ProjectError(no_such_parameter(name, declared))
        if declared[name].type == "secret":
            raise ProjectError(
                f'"{name}" is a secret, which SQL cannot read. Use it in a Python model.'
            )
        if name not in values:
            raise ProjectError(declared[name].lacks_value())
        return values[name]

    def _table(self, match: re.Match[str], text: str) -> TableName:
        if match["jinja"]:
            raise ProjectError("Headrace has no Jinja. Name a model as a table: FROM orders.")
        call = match["call"]
        if call not in ("ref", "source"):
            raise ProjectError(_unsupported(match["macro"] or f"__{call}"))
        if not match["name"]:
            raise ProjectError(f'Write one quoted name, as in __{call}("orders").')
        name = text[match.start("name") + 1 : match.end("name") - 1]
        kind, other, other_call = (
            ("model", "source", "source") if call == "ref" else ("source", "model", "ref")
        )
        match self._named.get((kind, fold(name)), []):
            case [node]:
                return node.table
            case [] if fold(name) in self._context.project.unreadable:
                raise ProjectError()  # Its file has been reported.
            case [] if (other, fold(name)) in self._named:
                raise ProjectError(f'"{name}" is a {other}. Write __{other_call}("{name}").')
            case []:
                names = (
                    node.name
                    for (k, _), found in self._named.items()
                    if k == kind
                    for node in found
                )
                hint = did_you_mean(name, names, "A table of the lake is read by its plain name.")
                raise ProjectError(f'The project has no {kind} "{name}".{hint}')
            case several:
                raise ProjectError(
                    f'"{name}" could be {listed(n.name for n in several)}. Write which.'
                )


def _unsupported(written: str) -> str:
    if written.startswith("@@"):
        return f"Headrace does not support variables ({written}). Use a parameter: $name."
    what = "macros" if written.startswith("@") else "this kind of reference"
    return f"Headrace does not support {what} ({written}). Write the SQL out."
