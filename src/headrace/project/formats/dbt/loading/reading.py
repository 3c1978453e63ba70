"""The steps from a dbt project's folder to its declarations."""

from functools import partial

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.cache.project_cache import ProjectCache
from headrace.project.formats.dbt.loading.ad_hoc import DbtAdHocSql
from headrace.project.formats.dbt.loading.compiled import with_compiled_files
from headrace.project.formats.dbt.loading.config import DbtConfig, note_env_vars
from headrace.project.formats.dbt.loading.exposures import exposures_of
from headrace.project.formats.dbt.loading.faults import set_aside
from headrace.project.formats.dbt.loading.native import joined, read_native, stand_ins
from headrace.project.formats.dbt.loading.plain_tests import with_built_in_audits
from headrace.project.formats.dbt.loading.project import declare_project
from headrace.project.formats.dbt.parsing.parse import parse_project
from headrace.project.formats.dbt.selection.select import MODE_VARIABLE, SELECTORS_FILE, Selectors
from headrace.project.formats.dbt.settings.packages import input_paths, install_folder
from headrace.project.formats.dbt.settings.project import open_project
from headrace.project.project import Project
from headrace.project.settings.config import Config


def read_project(config: Config, tracker: ReadTracker) -> Project:
    assert isinstance(config, DbtConfig)
    project = open_project(
        config.root,
        target=config.target,
        variables=config.given_variables,
        profiles_dir=config.profiles_dir,
        cache=ProjectCache(config.root).subfolder("templates"),
        names_database=False,
    )
    tracker.note(config.root, [install_folder(project.root.settings), SELECTORS_FILE])
    for package in project.packages.values():
        tracker.note_searched(config.root, input_paths(package))
    native = read_native(config, project, tracker)
    manifest = parse_project(project, stand_ins(project, native))
    declared = declare_project(config, project, manifest, tracker)
    declared = replace(declared, ad_hoc=DbtAdHocSql(project, manifest))
    declared = with_built_in_audits(declared, project, manifest)
    declared = with_compiled_files(declared, project, manifest, tracker)
    selectors = Selectors(project, manifest)
    note_env_vars(config, tracker, {*project.templates.env_vars, MODE_VARIABLE})
    aside = partial(set_aside, project, manifest)
    exposures = tuple(exposures_of(project, manifest))
    return replace(joined(declared, native), select=selectors, set_aside=aside, exposures=exposures)
