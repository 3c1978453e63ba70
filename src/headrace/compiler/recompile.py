"""Checking edited SQL models alone.

The rest of a project knows a model only by its options, the tables that it reads and its columns.
While an edit changes none of those, nothing else can have broken.
"""

from collections import Counter
from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from headrace.compiler.context import Context
from headrace.compiler.passes.bind import bound_query
from headrace.compiler.passes.expand import Expander
from headrace.compiler.passes.resolve import analyzed
from headrace.compiler.query_cache import Memory
from headrace.core.errors import HeadraceError, Place
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Owner
from headrace.model.code import SqlCode
from headrace.model.graph import Graph
from headrace.model.nodes import Node
from headrace.model.schema import Columns
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.project.settings.parameters import parameter_values
from headrace.project.syntax.headers import read_model_file
from headrace.sql.references import knows_its_files


class _Input(Struct, frozen=True, array_like=True):
    table: TableName
    #: Its node's kind and name, unless it is a table of the lake.
    node: tuple[str, str] | None


class _Outline(Struct, frozen=True, array_like=True):
    header: str
    inputs: list[_Input]
    columns: Columns


class _Outlines(Struct, frozen=True):
    """Each value is decoded only if it is needed."""

    #: By path.
    models: dict[str, Raw]
    #: By folded name.
    schemas: dict[str, Raw]


def outlines_of(project: Project, graph: Graph) -> bytes:
    """Of the plain models: those that call no function of the project and draw no warning."""
    names = Counter(fold(node.name.rpartition(".")[2]) for node in graph.nodes.values())
    warned = {
        problem.place and problem.place.path
        for problems in (graph.problems, *graph.lacking.values())
        for problem in problems
    }
    models = {}
    for table, node in graph.nodes.items():
        path, inputs = node.place.path, [graph.nodes.get(each) for each in node.reads]
        if (
            path in project.headers
            and path not in warned
            and table in graph.bound
            and not node.update
            and not any(each.is_function for each in node.reads)
            and all(names[fold(each.name)] == 1 for each in inputs if each)
        ):
            read = [
                _Input(name, (each.kind, each.name) if each else None)
                for name, each in zip(node.reads, inputs, strict=True)
            ]
            models[path] = _raw(_Outline(project.headers[path], read, graph.bound[table]))
    schemas = {table.key: _raw(columns) for table, columns in graph.schemas.items()}
    return msgspec.msgpack.encode(_Outlines(models, schemas))


def fit_outlines(
    config: Config, parameters: Mapping[str, object], paths: list[str], outlines: memoryview
) -> bool:
    """Whether each of these files is a sound model with the outline that it had."""
    known = msgspec.msgpack.decode(outlines, type=_Outlines)
    if not known.models.keys() >= set(paths):
        return False
    project = Project(config, (), (), parameter_values(config.parameters, parameters, []))
    with Context(project, None, Owner(config.identity), False, Memory(None)) as context:
        try:
            return all(_fits(path, known, context) for path in paths)
        except HeadraceError:
            return False


def _fits(path: str, known: _Outlines, context: Context) -> bool:
    outline = msgspec.msgpack.decode(known.models[path], type=_Outline)
    _, sql, header = read_model_file(context.config.root, path)
    if header != outline.header or "@" in sql.text:
        return False
    nodes = {}
    for each in outline.inputs:
        schema = known.schemas[each.table.key]
        context.schemas[each.table] = msgspec.msgpack.decode(schema, type=Columns)
        if each.node:
            nodes[each.table] = Node(*each.node, each.table, Place(path), None)  # type: ignore[arg-type]
    code = Expander(Graph(nodes, ()), context).expanded(SqlCode(sql), {})
    code = code and analyzed(code, None, context)
    return bool(
        code
        and code.reads.keys() == {each.table for each in outline.inputs}
        and not code.compiled.files
        and knows_its_files(code.compiled)
        and bound_query(path, code, context) == outline.columns
    )


def _raw(value: object) -> Raw:
    return Raw(msgspec.msgpack.encode(value))
