"""Replace variables and macros by their SQL, references by names, and parameters by values."""

import re
from collections import defaultdict
from functools import cached_property

from headrace.compiler.context import CompileContext
from headrace.compiler.fragments import rewritten
from headrace.compiler.macros import Mocks
from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.core.names import Scalar, TableName, fold, parameter_value
from headrace.core.sql_text import Edit, masked
from headrace.pipeline.actions import Action, action_key
from headrace.pipeline.code import SqlCode
from headrace.pipeline.env_vars import filled
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.placeholders import as_name
from headrace.project.settings.parameters import no_such_parameter

_PLACEHOLDER = re.compile(
    r"""_(?<![\w$].)_(?P<call>ref|source|seed|udf|table_fn|dbt_ref)\s*\(
            (?:\s*(?P<name>"+|'+)\s*\))?
      | \$(?<![\w$].)(?P<parameter>[A-Za-z_]\w*)
      | \{(?P<jinja>\{\s*\w+\s*[(}]|%)""",
    re.VERBOSE,
)
_FOR_JINJA = {
    "ref": "Name a model as a table: FROM orders.",
    "source": 'Name a table of the lake, as in FROM raw.orders, or write __source("orders").',
    "config": "Options go in a header: MODEL (materialized view);",
    "var": "Write a variable as @@name, or a parameter as $name.",
    "env_var": "Write @@ENV:NAME.",
    "is_incremental": "Give an incremental model a `cursor`, and Headrace filters its input.",
    "this": "An incremental model's `cursor` or `unique_key` takes the place of its own table.",
}
#: The kind of node that each call, such as `__ref`, refers to.
_NOUNS = {
    "ref": "model",
    "source": "source",
    "seed": "seed",
    "udf": "scalar function",
    "table_fn": "table function",
}


def expand(graph: Graph, context: CompileContext) -> Graph:
    expander = Expander(graph, context)
    return rewritten(graph, lambda code, _: expander.expanded(code, {}))


def call_for(node: Node) -> str:
    """The word in the reference that finds a node, as `ref` in `__ref("orders")`."""
    if node.routine:
        return "table_fn" if node.routine.is_table else "udf"
    return "ref" if node.kind == "model" else node.kind


def reads_action(action: Action) -> str:
    return (
        f'SQL cannot read the {action.kind} "{action.name}". Bring its rows in with a @loader and '
        "a managed source of that name, or compute them in a Python @model."
    )


def reads_disabled(model: str) -> str:
    return f'The model "{model}" is disabled. Enable it, or disable this too.'


class Expander:
    def __init__(self, graph: Graph, context: CompileContext) -> None:
        self._context, self._actions = context, graph.actions
        self._nodes = list(graph.nodes.values())

    @cached_property
    def _named(self) -> dict[tuple[str, str], list[Node]]:
        named = defaultdict(list)
        for node in self._nodes:
            spellings = {node.name, node.name.rpartition(".")[2]}
            for spelling in spellings | ({str(node.table)} if node.kind == "model" else set()):
                named[call_for(node), fold(spelling)].append(node)
        return named

    def expanded(self, code: SqlCode, mocks: Mocks) -> SqlCode | None:
        """Plain SQL for DuckDB. None if there is a mistake, which goes into the problems."""
        is_final = code.text.start.path in self._context.project.rendered
        try:
            sql = code.text if is_final else self._context.templates.rendered(code.text, mocks)
        except ProjectError as error:
            self._context.problems += error.problems
            return None
        edits: list[Edit] = []
        used: dict[str, Scalar] = {}
        broken = False
        for match in () if is_final else _PLACEHOLDER.finditer(masked(sql.text)):
            try:
                if name := match["parameter"]:
                    used[name] = self._value(name)
                    edits.append((*match.span(), parameter_value(used[name])))
                else:
                    edits.append((*match.span(), self._table(match, sql.text).sql))
            except ProjectError as error:
                self._context.problems += error.at(sql.place(match.start()))
                broken = True
        try:
            text, uses = filled(sql.edited(edits))
        except ProjectError as error:
            self._context.problems += error.problems
            return None
        return None if broken else SqlCode(text, parameters=used, environment=uses)

    def find(self, call: str, name: str, in_python: bool = False) -> Node:
        project, noun = self._context.project, _NOUNS[call]
        match self._named.get((call, fold(name)), []):
            case [node]:
                return node
            case [_, *_] as several:
                raise ProjectError(
                    f'"{name}" could be {listed(n.name for n in several)}. Write which.'
                )
        if fold(name) in project.unreadable:
            raise ProjectError()  # Its file has been reported.
        if call == "ref" and fold(name) in project.disabled:
            raise ProjectError(reads_disabled(name))
        if other := next((each for each in _NOUNS if (each, fold(name)) in self._named), None):
            written = _NOUNS[other] if in_python else f"__{other}"
            raise ProjectError(f'"{name}" is a {_NOUNS[other]}. Write {written}("{name}").')
        if action := self._actions.get(action_key(name)):
            raise ProjectError(reads_action(action))
        names = (
            node.name for (each, _), nodes in self._named.items() if each == call for node in nodes
        )
        otherwise = (
            ""
            if "function" in noun or in_python
            else "A table of the lake is read by its plain name."
        )
        raise ProjectError(
            f'The project has no {noun} "{name}".{did_you_mean(name, names, otherwise)}'
        )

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
        call = match["call"]
        if match["jinja"]:
            raise ProjectError(
                f"Headrace has no Jinja. {_in_place_of_jinja(text[match.start() :])}"
            )
        if call not in _NOUNS:
            raise ProjectError(f"Headrace does not support __{call}. Import that table instead.")
        if not match["name"]:
            raise ProjectError(f'Write one quoted name, as in __{call}("orders").')
        name = as_name(text[match.start("name") + 1 : match.end("name") - 1])
        return self.find(call, name).table


def _in_place_of_jinja(tag: str) -> str:
    word = re.match(r"\W*(?:if\s+)?(\w*)", tag)
    return _FOR_JINJA.get(word[1] if word else "", "Write plain SQL, or a macro under macros/.")
