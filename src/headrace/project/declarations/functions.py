"""Functions that SQL can call, each named after its file under `functions/`."""

import ast
import re
from pathlib import PurePosixPath

from msgspec.structs import replace

from headrace.core.errors import Place, ProjectError
from headrace.core.names import TableName
from headrace.core.sql_text import SqlText, masked, split_list
from headrace.pipeline.code import Routine, SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Column
from headrace.project.declarations.python_environment import read_environment
from headrace.project.python.values import Evaluator, Expression
from headrace.project.read_context import ReadContext
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

_TABLE = re.compile(r"table\s*\((.*)\)", re.IGNORECASE | re.DOTALL)
_COLUMN = re.compile(r'(?:"((?:[^"]|"")+)"|(\w+))\s+(.+)', re.DOTALL)
_ARRAY = re.compile(r"\b(Chunked)?Array\b")


def read_sql_function(reading: ReadContext, path: str) -> Node:
    header, sql = reading.headed(path, "FUNCTION")
    returns = header.take("returns", str, required=True) or "INTEGER"
    routine = Routine(_arguments(header), (Column("value", returns),))
    if table := _TABLE.fullmatch(returns):
        columns = [_COLUMN.fullmatch(item) for item in split_list(table[1])]
        if not columns or not all(columns):
            raise ProjectError(
                "Write `returns table (name TYPE, ...)`.", place=header.place("returns")
            )
        named = (Column(c[2] or c[1].replace('""', '"'), c[3]) for c in columns if c)
        routine = replace(routine, returns=tuple(named), is_table=True)
    else:
        code = masked(sql.text)
        is_query = re.match(r"\s*(select|with|from)\b", code, re.IGNORECASE)
        end = len(code.rstrip("; \n"))
        sql = sql.edited([(0, 0, "SELECT ("), (end, end, ")")] if is_query else [(0, 0, "SELECT ")])
    return _declare(reading, header, Place(path), sql, routine)


def read_python_function(reading: ReadContext, path: str) -> list[Node]:
    """A file with no `@udf` is a module that others import."""
    module, evaluator = reading.modules.get(path), Evaluator(reading.modules, path)
    marked = [
        (node, call)
        for node in module.tree.body
        if isinstance(node, ast.FunctionDef)
        for decorator in map(Expression(module, node).child, node.decorator_list)
        if (call := evaluator.call_to("udf", decorator))
    ]
    if not marked:
        return []
    if marked[1:]:
        raise marked[1][1].error("A file holds one @udf, which is named after it. Move this one.")
    [(node, call)] = marked
    options = reading.reader(evaluator.options(call, "udf"), "udf()")
    name = options.take("entry_point", str) or node.name
    if not isinstance(entry := module.bindings.get(name, [None])[-1], ast.FunctionDef):
        raise call.error(f'entry_point: This file defines no function "{name}".')
    options.options.put("pip", _as_pip(options), options.place("packages"))
    environment = read_environment(options, "runtime_version", reading.config.environment)
    annotations = [
        ast.unparse(each.annotation) if each.annotation else "" for each in entry.args.args
    ]
    vectorized = options.take("vectorized", bool)
    routine = Routine(
        _arguments(options),
        (Column("value", options.take("returns", str) or ""),),
        python=replace(reading.script(name, module.place(entry)), environment=environment),
        vectorized=any(map(_ARRAY.search, annotations)) if vectorized is None else vectorized,
    )
    place = module.place(node)
    declared = _declare(reading, options, place, SqlText("SELECT NULL", place), routine)
    return [replace(declared, description=declared.description or ast.get_docstring(node))]


def _arguments(header: Reader) -> tuple[Column, ...]:
    section = header.section("arguments")
    return tuple(
        Column(name, section.take(name, str, required=True) or "") for name in section.options
    )


def _as_pip(options: Reader) -> Options:
    pip = Options(options.place("packages"))
    for requirement in options.take("packages", list[str]) or ():
        name = re.split(r"[<>=!~ ]", requirement)[0]
        pip.put(name, requirement[len(name) :], pip.place)
    return pip


def _declare(
    reading: ReadContext, header: Reader, place: Place, sql: SqlText, routine: Routine
) -> Node:
    config = reading.config
    default = config.function_namespace or config.namespace
    namespace = config.databases.destination(header, default, config.function_database)
    name = TableName.parse(PurePosixPath(place.path).stem, namespace)
    description, tags = header.take("description", str), read_names(header, "tags")
    header.finish()
    return Node(
        "function",
        name.name,
        name.as_function(),
        place,
        SqlCode(sql),
        Materialization.VIEW,
        description=description,
        tags=tuple(tags),
        routine=routine,
    )
