"""A project's files, read into declarations."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from msgspec import Struct

from headrace.graph.code import SqlCode
from headrace.graph.errors import Place, Problem, ProjectError
from headrace.graph.names import Scalar, fold
from headrace.graph.nodes import Audit, Check, Node
from headrace.graph.schema import Contract
from headrace.project.config import Config
from headrace.project.discovery import model_files, source_files
from headrace.project.documents import read_text
from headrace.project.headers import split_header
from headrace.project.models import declare_model
from headrace.project.parameters import parameter_values
from headrace.project.python.declarations import read_functions
from headrace.project.python.modules import Modules
from headrace.project.python.schemas import find_schema
from headrace.project.sources import read_sources

_DECORATED = re.compile(r"^@.*\bmodel\b(?s:.*?)^def\s+(\w+)", re.MULTILINE)
_SOURCE_NAME = re.compile(r"""-\s+name:\s*["']?(\w+)""")


class Project(Struct, frozen=True):
    config: Config
    nodes: tuple[Node, ...]
    checks: tuple[Check, ...]
    #: The value of each parameter that has one, secrets included.
    parameters: dict[str, Scalar]
    problems: tuple[Problem, ...]
    #: Names that a file which cannot be read seems to declare. Their readers are not blamed.
    unreadable: frozenset[str]

    def __repr__(self) -> str:
        return f"Project({self.config.name!r})"  # Never the secrets.


def load_project(config: Config, parameters: Mapping[str, object]) -> Project:
    """Read every file, going on past faults so that all of them are reported together."""
    problems: list[Problem] = []
    nodes: list[Node] = []
    checks: list[Check] = []
    unreadable: set[str] = set()
    files, modules = model_files(config, problems), Modules(config.root)

    def named_schema(name: str) -> Contract:
        return find_schema(modules, [file for file in files if file.endswith(".py")], name)

    for path in [*source_files(config), *files]:
        declared: list[tuple[Node, list[Audit]]] = []
        try:
            if path.endswith(".py"):
                declared, expectations = read_functions(
                    config, modules, path, problems, named_schema
                )
                checks += expectations
            elif path.lower().endswith(".sql"):
                options, sql = split_header(read_text(config.root, path), path)
                stem, code = PurePosixPath(path).stem, SqlCode(sql)
                declared = [
                    declare_model(config, options, stem, Place(path), code, problems, named_schema)
                ]
            else:
                declared = read_sources(config, path, problems)
        except ProjectError as error:
            problems += error.at(Place(path))
            unreadable |= _seeming_names(config, path)
        for node, audits in declared:
            nodes.append(node)
            checks += audits
    values = parameter_values(config.parameters, parameters, problems)
    return Project(
        config, tuple(nodes), tuple(checks), values, tuple(problems), frozenset(unreadable)
    )


def _seeming_names(config: Config, path: str) -> set[str]:
    try:
        text = read_text(config.root, path)
    except ProjectError:
        text = ""
    names = [PurePosixPath(path).stem, *_DECORATED.findall(text), *_SOURCE_NAME.findall(text)]
    return {fold(name) for name in names}
