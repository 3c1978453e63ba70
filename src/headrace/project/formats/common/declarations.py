"""A project's files, read into declarations."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import Place, ProjectError
from headrace.core.names import fold
from headrace.pipeline.checks import Check
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.project.declarations.attached import with_attached_tables
from headrace.project.declarations.audits import read_audit_file
from headrace.project.declarations.hooks import public, read_hook_files
from headrace.project.declarations.macros import Macros, read_macro_file
from headrace.project.declarations.models import declare_model
from headrace.project.declarations.seeds import read_seeds
from headrace.project.declarations.sources import read_sources
from headrace.project.declarations.unit_tests import read_tests
from headrace.project.formats.common.discovery import discover
from headrace.project.formats.common.layout import ACTION_FOLDERS, FolderLayout
from headrace.project.project import Project
from headrace.project.read_context import ReadContext
from headrace.project.scopes import FolderScope, Scoped, scope_of
from headrace.project.settings.config import Config
from headrace.project.syntax.documents import read_text
from headrace.project.syntax.headers import read_model_file

_BLOCKS = ("constants", "enums", "schemas")
_USED_BY_NODES = (*_BLOCKS, "macros", "audits", "audit_factories")
_FUNCTION_NAME = re.compile(r"^def\s+(\w+)", re.MULTILINE)
_SOURCE_NAME = re.compile(r"""-\s+name:\s*["']?(\w+)""")


def read_declarations(
    config: Config, layout: FolderLayout, tracker: ReadTracker, models: Sequence[str] = ()
) -> Project:
    """Read the layout's files and those in `models`, going on past faults to report them all."""
    reading = ReadContext(config, tracker)
    files = discover(config, layout, tracker, reading.problems)
    files["models"] += models
    reading.python_files = [path for path in files["models"] if path.endswith(".py")]
    macros: Macros = Scoped("macro")
    declared: list[Node | Check] = []
    unreadable: set[str] = set()
    elsewhere = (path for folder in ACTION_FOLDERS for path in files[folder])
    files["models"] = list(dict.fromkeys([*files["models"], *elsewhere]))
    files["audit_factories"] = [path for path in files["models"] if path.endswith(".py")]
    for role in (*_USED_BY_NODES, "sources", "functions", "models", "tests"):
        for path in files[role]:
            try:
                declared += _read_file(reading, layout, macros, role, path)
            except ProjectError as error:
                reading.problems += error.at(Place(path))
                unreadable |= _likely_names(config, path)
    declared += read_seeds(reading, files["seeds"])
    hook_files = read_hook_files(reading, files["hooks"])
    declared = with_attached_tables(reading, declared)
    return Project(
        config,
        tuple(each for each in declared if isinstance(each, Node)),
        tuple(each for each in declared if not isinstance(each, Node)),
        problems=tuple(reading.problems),
        unreadable=frozenset(unreadable),
        disabled=frozenset(reading.disabled),
        macros=macros,
        values=reading.values,
        actions=tuple(reading.actions),
        hook_files=hook_files,
        providers=public(files["providers"]),
        headers=reading.headers,
    )


def _read_file(
    reading: ReadContext, layout: FolderLayout, macros: Macros, role: str, path: str
) -> Sequence[Node | Check]:
    is_python, scope = path.endswith(".py"), scope_of(path, layout.scope_markers)
    if role in _BLOCKS and scope:
        _read_blocks(reading, role, path, scope)
        return []
    if role == "macros" and scope:
        read_macro_file(reading, macros, path, scope)
        return []
    if role == "audits" and scope:
        return read_audit_file(reading, path, scope)
    if role == "audit_factories":
        from headrace.project.python.audit_factories import find_audit_factories

        find_audit_factories(reading, path)
        return []
    if role == "sources":
        return read_sources(reading, path)
    if role == "tests":
        return read_tests(reading, path)
    if role == "functions":
        from headrace.project.declarations.functions import read_python_function, read_sql_function

        return (
            read_python_function(reading, path) if is_python else [read_sql_function(reading, path)]
        )
    if is_python:
        from headrace.project.python.declarations import read_functions

        return read_functions(reading, path)
    options, sql, reading.headers[path] = read_model_file(reading.config.root, path)
    return declare_model(reading, options, PurePosixPath(path).stem, Place(path), SqlCode(sql))


def _read_blocks(reading: ReadContext, role: str, path: str, scope: FolderScope) -> None:
    declare = {
        "constants": reading.values.constants.declare,
        "enums": reading.values.enums.declare,
        "schemas": reading.model_schemas.declare,
    }[role]
    for block in reading.blocks(path, role[:-1].upper()):
        declare(block, scope)


def _likely_names(config: Config, path: str) -> set[str]:
    """The names that a file which cannot be parsed probably declares."""
    try:
        text = read_text(config.root, path)
    except ProjectError:
        text = ""
    names = [PurePosixPath(path).stem, *_FUNCTION_NAME.findall(text), *_SOURCE_NAME.findall(text)]
    return {fold(name) for name in names}
