"""Headrace's own models, audits and Python nodes, beside those of a dbt project."""

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.policies import Materialization
from headrace.project.formats.common.layout import ACTION_FOLDERS, FolderLayout
from headrace.project.formats.dbt.file_names import SETTINGS_FILE
from headrace.project.formats.dbt.manifest import Resource
from headrace.project.formats.dbt.settings.configuration import default_config
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.project import Project
from headrace.project.settings.config import Config

#: Read only with a headrace.toml, as a dbt project may keep anything under such names.
_FOLDERS = ("audits", "sources", *ACTION_FOLDERS)


def read_native(config: Config, project: DbtProject, tracker: ReadTracker) -> Project:
    models = [file.path for file in project.root.native_models]
    has_settings = (config.root / SETTINGS_FILE).is_file()
    if not (models or has_settings):
        return Project(config, (), ())
    from headrace.project.formats.common.declarations import read_declarations

    taken = {path.partition("/")[0] for path in project.root.searched}
    folders = tuple(each for each in _FOLDERS if has_settings and each not in taken)
    return read_declarations(config, FolderLayout(folders, models_in_root=False), tracker, models)


def stand_ins(project: DbtProject, native: Project) -> list[Resource]:
    """Headrace's models as resources, so that `ref`, selectors and properties files find them."""
    package = project.root.name
    folders = {file.path: file.folders for file in project.root.native_models}
    return [
        Resource(
            kind="model",
            id=f"model.{package}.{node.name}",
            name=node.name,
            package=package,
            place=node.place,
            fqn=(package, *folders.get(node.place.path, ()), node.name),
            config=default_config("model")
            | {
                "materialized": "view" if node.writing is Materialization.VIEW else "table",
                "tags": list(node.tags),
            },
            database=project.target.database,
            schema=node.table.namespace,
            alias=node.table.name,
            is_native=True,
        )
        for node in native.nodes
        if node.kind == "model"
    ]


def joined(dbt: Project, native: Project) -> Project:
    """One project, in which Headrace's models take the place of their stand-ins."""
    paths = {node.place.path for node in native.nodes}
    return replace(
        dbt,
        nodes=(*(node for node in dbt.nodes if node.place.path not in paths), *native.nodes),
        checks=(*dbt.checks, *native.checks),
        problems=(*dbt.problems, *native.problems),
        unreadable=native.unreadable,
        disabled=native.disabled,
        macros=native.macros,
        actions=native.actions,
        headers=native.headers,
        rendered=dbt.rendered - paths,
    )
