"""Jinja in a query, and ephemeral models on their own."""

from functools import cached_property

from headrace.core.errors import ProjectError
from headrace.core.names import fold
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.project.formats.dbt.loading.deferred import LateCode, table_of
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.run import NeedsRun
from headrace.project.formats.dbt.settings.project import DbtProject


class DbtAdHocSql:
    """Implements `project.ad_hoc.AdHocSql`."""

    def __init__(self, project: DbtProject, manifest: DbtManifest) -> None:
        self._project, self._manifest = project, manifest

    def query(self, text: SqlText) -> SqlCode:
        root, target = self._project.root.name, self._project.target
        resource = Resource(
            kind="operation",  # Which may refer to any resource.
            id=f"sql_operation.{root}.inline_query",
            name="inline_query",
            package=root,
            place=text.start,
            fqn=(root, "inline_query"),
            language="sql",
            code=text.text,
            database=target.database,
            schema=target.schema,
            alias="inline_query",
        )
        try:
            sql = Renderer(self._project, self._manifest).sql(resource).sql
        except NeedsRun:
            return self._late.of(resource)
        except ProjectError as error:
            raise ProjectError(*error.at(text.start)) from None
        return SqlCode(SqlText(sql, text.start))

    def inlined_model(self, name: str) -> Node | None:
        for each in self._manifest.resources.values():
            if each.is_ephemeral and (fold(each.name) == fold(name) or each.place.path == name):
                code = self._late.of(each) if each.sql or each.is_deferred else None
                return Node("model", each.name, table_of(self._project, each), each.place, code)
        return None

    @cached_property
    def _late(self) -> LateCode:
        return LateCode(self._project, self._manifest)
