"""A package's properties files, rendered, and the docs blocks that their descriptions quote."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from headrace.core.errors import Problem, ProjectError, did_you_mean
from headrace.project.formats.dbt.jinja.blocks import find_blocks
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.settings.documents import YamlMapping, read_yaml
from headrace.project.formats.dbt.settings.packages import (
    FOLDERS,
    LATE_KEYS,
    DbtPackage,
    ProjectFile,
)
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.syntax.documents import read_text

TEST_KEYS = ("tests", "data_tests")
_SECTIONS = ("models", "seeds", "snapshots", "analyses", "sources", "exposures", "unit_tests")
#: Rendered later, or part of the semantic layer, which has its own functions and builds nothing.
_UNRENDERED = LATE_KEYS | {*TEST_KEYS, "loaded_at_query", "metrics", "semantic_model"}
#: Options that older projects write beside `config`, not in it.
_OLDER_CONFIG = ("meta", "tags", "docs", "access", "group")


class PropertiesEntry(NamedTuple):
    """One entry of a section, such as `models`."""

    section: str
    entry: YamlMapping
    file: ProjectFile


class Docs:
    """`doc`. The Markdown files are read when it is first called."""

    def __init__(self, project: DbtProject) -> None:
        self._project = project
        self._blocks: dict[str, dict[str, str]] = {}

    def find(self, package: str, *names: str) -> str:
        order = names[:-1] or (package, *self._project.packages)
        for each in order:
            if names[-1] in (blocks := self._of(each)):
                return blocks[names[-1]]
        hint = did_you_mean(names[-1], self._of(package))
        raise ProjectError(f'There is no docs block "{names[-1]}".{hint}')

    def _of(self, name: str) -> dict[str, str]:
        if name not in self._blocks and (package := self._project.packages.get(name)):
            context = BaseContext(self._project.templates, {})
            self._blocks[name] = {
                block.name: context.render(block.body, block.place).strip()
                for file in package.files_in(*FOLDERS, suffixes=(".md",))
                for block in find_blocks(
                    read_text(self._project.folder, file.path), file.path, "docs"
                )
            }
        return self._blocks.get(name, {})


def yaml_context(project: DbtProject, package: DbtPackage, docs: Docs) -> BaseContext:
    names = {
        "target": project.target.for_templates(),
        "project_name": project.root.name,
        "doc": lambda *names: docs.find(package.name, *names),
    }
    return BaseContext(project.templates, project.variables[package.name], names)


def read_declarations(
    project: DbtProject, package: DbtPackage, problems: list[Problem]
) -> Iterator[PropertiesEntry]:
    """As written: see `rendered`."""
    for file in package.files_in(*FOLDERS, suffixes=(".yml", ".yaml")):
        try:
            document = read_yaml(project.folder, file.path)
            for section in _SECTIONS:
                yield from (PropertiesEntry(section, e, file) for e in document.entries(section))
        except ProjectError as error:
            problems += error.problems


def rendered(entry: YamlMapping, context: BaseContext) -> YamlMapping:
    result: YamlMapping = context.evaluate(entry, entry.place, skip=_UNRENDERED)
    result["name"] = str(result["name"])
    return result


def own_config(entry: YamlMapping) -> dict[str, Any]:
    older = {key: entry[key] for key in _OLDER_CONFIG if key in entry}
    return older | entry.section("config")
