"""Each resource's SQL under target/compiled, where dbt's users look for it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import PythonCode
from headrace.pipeline.deferred import DeferredCode, LiveRun
from headrace.pipeline.nodes import Node
from headrace.project.formats.dbt.jinja.context import BaseContext
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.project import Project


def with_compiled_files(
    declared: Project, project: DbtProject, manifest: DbtManifest, tracker: ReadTracker
) -> Project:
    """The project, made to write its SQL: what is deferred as it runs, and the rest beforehand."""
    folder, path_of = _folder(project), compiled_paths(project)
    models = {each.place: each for each in manifest.resources.values() if each.kind == "model"}

    def write_known() -> None:
        for resource in manifest.resources.values():
            if resource.sql:
                write_compiled(path_of(resource), resource.sql)
        # If the folder is removed, the next command writes it again.
        tracker.listing(project.folder, os.path.relpath(folder, project.folder))

    def writing(node: Node) -> Node:
        if not isinstance(code := node.code, DeferredCode) or node.place not in models:
            return node

        def render(live: LiveRun) -> SqlText | PythonCode:
            if isinstance(rendered := code.render(live), SqlText):
                write_compiled(path_of(models[node.place]), rendered.text)
            return rendered

        return replace(node, code=replace(code, render=render))

    return replace(declared, nodes=tuple(map(writing, declared.nodes)), write_artifacts=write_known)


def compiled_paths(project: DbtProject) -> Callable[[Resource], str]:
    folder = _folder(project)
    return lambda resource: os.path.join(folder, _path(project, resource))


def _folder(project: DbtProject) -> str:
    setting = project.root.settings.get("target-path", "target")
    target = BaseContext(project.templates, {}).env_var("DBT_TARGET_PATH", setting)
    return os.path.join(project.folder, str(target), "compiled")


def _path(project: DbtProject, resource: Resource) -> str:
    """A file that declares several resources becomes a folder."""
    package = project.packages[resource.package]
    parts = [package.name, *resource.place.path.removeprefix(f"{package.folder}/").split("/")]
    if resource.test or resource.kind == "snapshot":
        parts.append(f"{resource.alias}.sql")
    return "/".join(re.sub(r"^\.*$|[/\0]", "_", part) for part in parts)


def write_compiled(path: str, sql: str) -> None:
    """An unchanged file keeps its time. The files are for reading only, so no failure matters."""
    content = sql.encode(errors="replace")
    with suppress(OSError), open(path, "rb") as file:
        if file.read() == content:
            return
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as draft:
            draft.write(content)
