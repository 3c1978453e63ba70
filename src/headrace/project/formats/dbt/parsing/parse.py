"""The steps from a project's files to its manifest."""

from collections.abc import Sequence

from headrace.core.errors import Problem
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.parsing.discovery import Discovery
from headrace.project.formats.dbt.parsing.linking import link
from headrace.project.formats.dbt.parsing.package import PackageParser
from headrace.project.formats.dbt.parsing.properties import Docs
from headrace.project.formats.dbt.rendering import with_sql
from headrace.project.formats.dbt.settings.project import DbtProject


def parse_project(project: DbtProject, native: Sequence[Resource] = ()) -> DbtManifest:
    """What is wrong with single resources is in the manifest's `problems`.

    `native` are the root package's models in Headrace's own format.
    """
    discovery, docs = Discovery(project), Docs(project)
    resources: list[Resource] = []
    problems: list[Problem] = []
    for package in project.packages.values():
        parser = PackageParser(project, package, discovery, docs)
        parser.parse(native if package is project.root else ())
        resources += parser.resources
        problems += parser.problems
    return with_sql(project, link(project.root.name, resources, problems))
