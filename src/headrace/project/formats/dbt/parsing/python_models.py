"""What a Python model refers to and configures, read from its code without running it."""

import ast
from collections.abc import Mapping
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.project.formats.dbt.jinja.node_context import model_reference
from headrace.project.formats.dbt.manifest import Reference, Resource


def python_calls(model: Resource) -> tuple[list[Reference], list[Mapping[str, Any]]]:
    """Its calls of `dbt.ref` and `dbt.source`, and the arguments of those of `dbt.config`."""
    path = model.place.path
    try:
        tree = ast.parse(model.code)
    except SyntaxError as error:
        message = f"This is not valid Python: {error.msg}."
        raise ProjectError(message, place=Place(path, error.lineno or 1)) from None
    if not any(isinstance(each, ast.FunctionDef) and each.name == "model" for each in tree.body):
        raise ProjectError("A Python model needs a function `model(dbt, session)`.")
    references: list[Reference] = []
    layers: list[Mapping[str, Any]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name("dbt"), "ref" | "source" | "config" as name)):
                try:
                    args = [ast.literal_eval(each) for each in node.args]
                    named = {str(each.arg): ast.literal_eval(each.value) for each in node.keywords}
                    if name == "config":
                        layers.append(named)
                    elif name == "ref":
                        version = named.get("version", named.get("v"))
                        references.append(model_reference(*args, version=version))
                    else:
                        source, table = args
                        references.append(Reference(table, source=source))
                except ValueError:
                    message = f"Write out the arguments of dbt.{name} as literal values."
                    raise ProjectError(message, place=Place(path, node.lineno)) from None
    return references, layers
