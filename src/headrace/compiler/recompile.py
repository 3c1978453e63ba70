"""Compiling edited SQL models without the rest of the project.

Other nodes depend only on a model's signature: its options, the tables that it reads, and its
columns. If an edit keeps those, nothing else can have broken, and the last compile still holds.
"""

from collections import Counter
from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from headrace.compiler.context import CompileContext
from headrace.compiler.passes.bind import bind
from headrace.compiler.passes.expand import expand
from headrace.compiler.passes.parse import parse
from headrace.compiler.query_cache import QueryCache
from headrace.core.errors import HeadraceError, Place
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText
from headrace.lake.format.objects import Owner
from headrace.pipeline.checks import Test
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Columns
from headrace.project.formats import formats_by_file
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.project.settings.parameters import parameter_values
from headrace.project.syntax.headers import read_model_file
from headrace.sql.references import knows_its_files


class _Input(Struct, frozen=True, array_like=True):
    table: TableName
    #: Its node's kind and name, unless it is a table of the lake.
    node: tuple[str, str] | None


class _Signature(Struct, frozen=True, array_like=True):
    table: TableName
    #: A digest of its options or, for a template, what its format needs to render it again.
    header: str
    is_template: bool
    inputs: list[_Input]
    columns: Columns


class _Signatures(Struct, frozen=True):
    """Each value is decoded only if it is needed."""

    #: By path.
    models: dict[str, Raw]
    #: By folded name.
    schemas: dict[str, Raw]


def signatures_of(project: Project, graph: Graph) -> bytes:
    """Encode the signatures of the SQL models that are simple enough to compile alone.

    Those keep no history, call no function of the project, and have no warning. Nor do they have
    a test, which may read one of their CTEs.
    """
    names = Counter(fold(node.name.rpartition(".")[2]) for node in graph.nodes.values())
    warned = {
        problem.place and problem.place.path
        for problems in (graph.problems, *graph.lacking.values())
        for problem in problems
    }
    tests = (check for check in graph.checks if isinstance(check, Test))
    tested = {table for test in tests for table in test.compiled.subjects}
    headers, models = project.template_headers() | project.headers, {}
    for table, node in graph.nodes.items():
        path, inputs = node.place.path, [graph.nodes.get(each) for each in node.reads]
        if (
            path in headers
            and table not in tested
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
            is_template = path in project.rendered
            models[path] = _raw(
                _Signature(table, headers[path], is_template, read, graph.bound[table])
            )
    schemas = {table.key: _raw(columns) for table, columns in graph.schemas.items()}
    return msgspec.msgpack.encode(_Signatures(models, schemas))


def keep_signatures(
    config: Config, parameters: Mapping[str, object], paths: list[str], signatures: memoryview
) -> bool:
    """Whether each of these files still compiles, and to the signature that it had."""
    known = msgspec.msgpack.decode(signatures, type=_Signatures)
    if not known.models.keys() >= set(paths):
        return False
    edited = {path: msgspec.msgpack.decode(known.models[path], type=_Signature) for path in paths}
    values = parameter_values(config.parameters, parameters, [])
    templates = frozenset(path for path in paths if edited[path].is_template)
    project = Project(config, (), (), values, rendered=templates)
    with CompileContext(project, None, Owner(config.identity), False, QueryCache(None)) as context:
        try:
            return all(_keeps_signature(*each, known, context) for each in edited.items())
        except HeadraceError:
            return False


def _edited_sql(config: Config, path: str, signature: _Signature) -> SqlText | None:
    """None if its options have changed, or it needs more of the project."""
    if signature.is_template:
        assert config.file
        return formats_by_file()[config.file].render_again(config.root, path, signature.header)
    _, sql, header = read_model_file(config.root, path)
    return sql if header == signature.header and "@" not in sql.text else None


def _keeps_signature(
    path: str, signature: _Signature, known: _Signatures, context: CompileContext
) -> bool:
    if not (sql := _edited_sql(context.config, path, signature)):
        return False
    model = Node("model", path, signature.table, Place(path), SqlCode(sql), Materialization.VIEW)
    nodes = {model.table: model}
    for each in signature.inputs:  # They have their columns, but no code to compile.
        schema = known.schemas[each.table.key]
        context.schemas[each.table] = msgspec.msgpack.decode(schema, type=Columns)
        if each.node:
            nodes[each.table] = Node(*each.node, each.table, Place(path), None)  # type: ignore[arg-type]
    graph = parse(expand(Graph(nodes, ()), context), context)
    code = graph.nodes[model.table].code
    return (
        isinstance(code, SqlCode)
        and code.reads.keys() == {each.table for each in signature.inputs}
        and not code.compiled.files
        and knows_its_files(code.compiled)
        and bind(graph, context).bound.get(model.table) == signature.columns
    )


def _raw(value: object) -> Raw:
    return Raw(msgspec.msgpack.encode(value))
