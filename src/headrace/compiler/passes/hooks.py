"""Compile each model's hooks, and the query for a materialization that writes its table."""

from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.hook_sql import nodes_read, with_arguments, with_context, writing_to_origins
from headrace.compiler.passes.actions import described_file, references_of
from headrace.compiler.passes.expand import Expander
from headrace.core.errors import ModelError, Place, Problem, ProjectError, did_you_mean
from headrace.core.names import fold
from headrace.core.sql_text import SqlText
from headrace.engine.databases import MAIN
from headrace.engine.spelling import plain_name
from headrace.pipeline.code import Script, SqlCode
from headrace.pipeline.deferred import deferred
from headrace.pipeline.graph import Graph
from headrace.pipeline.hooks import HookCall, ModelHook, ModelStatements
from headrace.pipeline.nodes import Node
from headrace.pipeline.placeholders import RUN_ID
from headrace.pipeline.updates import Custom
from headrace.project.declarations.placeholders import MARK
from headrace.project.scopes import Scoped


def link_hooks(graph: Graph, context: CompileContext) -> Graph:
    models = [node for node in graph.nodes.values() if node.code and (node.hooks or _query(node))]
    if not models:
        return graph
    linker, nodes = _HookLinker(graph, context), dict(graph.nodes)
    found = {node.id: linker.statements(node) for node in models}
    nodes |= {node.table: _after_its_hooks(node, found[node.id], graph) for node in models}
    graph = replace(graph, nodes=nodes, statements=found)
    _refuse_cycles(graph, context)
    return graph


def _query(node: Node) -> SqlText | None:
    return node.update.template if isinstance(node.update, Custom) else None


class _HookLinker:
    def __init__(self, graph: Graph, context: CompileContext) -> None:
        self._graph, self._context = graph, context
        self._expander = Expander(graph, context)
        self._has_broken_file = False

    def statements(self, node: Node) -> ModelStatements:
        hooks = []
        for call in node.hooks:
            try:
                hook = self._python(node, call) if call.kind == "python" else self._sql(node, call)
            except ProjectError as error:
                self._context.problems += (
                    Problem(f"In {call.label} of {node.name}: {p.message}", p.place or call.place)
                    for p in error.problems
                )
            else:
                others = {key: t for key, t in hook.references.items() if t != node.table}
                hooks.append(replace(hook, references=others))
        code = (query := _query(node)) and self._expander.expanded(SqlCode(query), {})
        template = code.text.text.replace(MARK, "@@@").strip().removesuffix(";") if code else None
        return ModelStatements(node.id, node.name, tuple(hooks), template)

    def _sql(self, node: Node, call: HookCall) -> ModelHook:
        config, nodes = self._context.config, self._graph.nodes
        text = SqlText(call.text, Place(node.place.path, call.place.line))
        if call.kind == "sql":
            files = self._context.project.hook_files
            if call.text in files.faulty:
                raise ProjectError()
            body = _find(files.sql, call, node, "hooks/sql/")
            text = with_arguments(body, call.arguments)
        text = with_context(text, self._variables(node))
        if not (code := self._expander.expanded(SqlCode(text), {})):
            raise ProjectError()
        sql = writing_to_origins(code.text.text, nodes)
        reads = nodes_read(sql, nodes, config.statement_namespace or config.namespace)
        start = text.place(len(text.text) - len(text.text.lstrip()))
        return ModelHook(call, sql, {table.key: table for table in reads}, start)

    def _variables(self, node: Node) -> dict[str, str]:
        """A lake is one database, which a statement may name as DuckDB does."""
        table = node.table
        return {
            "destination.qualified": plain_name(self._context.session, table),
            "model.name": node.name,
            "run.target": self._context.config.target or "",
            "run.id": RUN_ID,
            **dict.fromkeys(("destination.table", "model.alias"), table.name),
            **dict.fromkeys(("destination.schema", "model.schema"), table.namespace),
            **dict.fromkeys(("destination.database", "model.database"), MAIN),
        }

    def _python(self, node: Node, call: HookCall) -> ModelHook:
        functions = self._functions
        if self._has_broken_file and call.text not in functions.names():
            raise ProjectError()
        script, described = _find(functions, call, node, "hooks/python/")
        parameters = described["parameters"]
        for name in () if described["takes_any"] else call.arguments.keys() - parameters.keys():
            hint = did_you_mean(name, parameters)
            raise ProjectError(f'{script.function} takes no argument "{name}".{hint}')
        for name, is_required in parameters.items():
            if is_required and name not in call.arguments:
                raise ProjectError(f'It needs the argument "{name}", or a provider of that name.')
        references = references_of(described["reads"], self._expander)
        return ModelHook(call, script, references, script.place)

    @cached_property
    def _functions(self) -> Scoped[tuple[Script, dict[str, Any]]]:
        found: Scoped[tuple[Script, dict[str, Any]]] = Scoped("hook")
        for scope, module in self._context.project.hook_files.python:
            try:
                for each in described_file(self._context, module, []):
                    place = Place(module.place.path, each["line"])
                    script = replace(module, function=each["function"], place=place)
                    found.add(each["name"], scope, place, (script, each))
            except (ModelError, ProjectError) as error:
                self._context.problems += error.at(module.place)
                self._has_broken_file = True
        return found


def _find(hooks: Scoped[Any], call: HookCall, node: Node, folder: str) -> Any:
    if not (found := hooks.find(call.text, node.place.path)):
        advice = "For SQL itself, write inline_sql." if " " in call.text else ""
        hint = did_you_mean(call.text, hooks.names(), advice or f"Define it under {folder}.")
        raise ProjectError(f"There is no such hook.{hint}")
    return found


def _after_its_hooks(node: Node, own: ModelStatements, graph: Graph) -> Node:
    """A query that uses what its pre-hooks make, such as a macro, can be bound only after them."""
    code = node.code
    if not isinstance(code, SqlCode) or code.environment or own.template:
        return node
    from headrace.core.statements import words

    scripts = (h.code for h in own.hooks if h.call.phase == "pre_hooks" and isinstance(h.code, str))
    made = _names_made(scripts) - {fold(node.table.name)}
    if made.isdisjoint(words(code.text.text)):
        return node
    reads = {t: at for t, at in code.reads.items() if t in graph.nodes or fold(t.name) not in made}
    return replace(node, code=deferred(code.text, reads, lambda _: code.text))


def _names_made(scripts: Iterable[str]) -> set[str]:
    from headrace.core.statements import Effect, statements

    return {
        fold(each.target[-1])
        for script in scripts
        for each in statements(script)
        if each.effect in (Effect.CREATE, Effect.DEFINE) and each.kind != "schema"
    }


def _refuse_cycles(graph: Graph, context: CompileContext) -> None:
    """A cycle among the queries alone is left for the pass that orders them."""
    nodes = graph.nodes
    waits = {t: own.reads for t, n in nodes.items() if (own := graph.statements.get(n.id))}
    try:
        TopologicalSorter({t: [*n.reads, *waits.get(t, ())] for t, n in nodes.items()}).prepare()
    except CycleError as error:
        for read, model in pairwise(error.args[1]):
            if place := waits.get(model, {}).get(read):
                context.fail(
                    f"A hook of {nodes[model].name} reads {nodes[read].name}, which waits for that "
                    "model. Put the hook on the later one.",
                    place,
                )
