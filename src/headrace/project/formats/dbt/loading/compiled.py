"""Each resource's SQL under target/compiled, where dbt's users look for it."""

import os
import re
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
    setting = project.root.settings.get("target-path", "target")
    target = BaseContext(project.templates, {}).env_var("DBT_TARGET_PATH", setting)
    folder = os.path.join(project.folder, str(target), "compiled")
    models = {each.place: each for each in manifest.resources.values() if each.kind == "model"}

    def write(resource: Resource, sql: str) -> None:
        _write(os.path.join(folder, _path(project, resource)), sql.encode(errors="replace"))

    def write_known() -> None:
        for resource in manifest.resources.values():
            if resource.sql:
                write(resource, resource.sql)
        # If the folder is removed, the next command writes it again.
        tracker.listing(project.folder, os.path.relpath(folder, project.folder))

    def writing(node: Node) -> Node:
        if not isinstance(code := node.code, DeferredCode) or node.place not in models:
            return node

        def render(live: LiveRun) -> SqlText | PythonCode:
            if isinstance(rendered := code.render(live), SqlText):
                write(models[node.place], rendered.text)
            return rendered

        return replace(node, code=replace(code, render=render))

    return replace(declared, nodes=tuple(map(writing, declared.nodes)), write_artifacts=write_known)


def _path(project: DbtProject, resource: Resource) -> str:
    """A file that declares several resources becomes a folder."""
    package = project.packages[resource.package]
    parts = [package.name, *resource.place.path.removeprefix(f"{package.folder}/").split("/")]
    if resource.test or resource.kind == "snapshot":
        parts.append(f"{resource.alias}.sql")
    return "/".join(re.sub(r"^\.*$|[/\0]", "_", part) for part in parts)


def _write(path: str, content: bytes) -> None:
    """An unchanged file keeps its time. The files are for reading only, so no failure matters."""
    with suppress(OSError), open(path, "rb") as file:
        if file.read() == content:
            return
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as draft:
            draft.write(content)
