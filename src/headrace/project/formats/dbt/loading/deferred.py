"""A resource's code: its SQL if that is known and stands alone, and else deferred to the run."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.deferred import LiveRun, deferred
from headrace.project.formats.dbt.loading.hooks import Hooks
from headrace.project.formats.dbt.loading.live_run import closing_names, dbt_run
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import RenderContext, Renderer
from headrace.project.formats.dbt.run import NeedsRun
from headrace.project.formats.dbt.settings.project import DbtProject


def table_of(project: DbtProject, resource: Resource) -> TableName:
    return TableName.parse(resource.alias, resource.schema or project.target.schema)


class _PreviewContext(RenderContext):
    """A model's names ahead of a run, with a given answer to `is_incremental()`."""

    def __init__(self, renderer: Renderer, model: Resource, is_incremental: bool) -> None:
        super().__init__(renderer, model)
        self._is_incremental = is_incremental

    def find(self, name: str) -> Any:
        return (lambda: self._is_incremental) if name == "is_incremental" else super().find(name)


class LateCode:
    def __init__(self, project: DbtProject, manifest: DbtManifest) -> None:
        self._project, self._manifest = project, manifest
        self._latest: tuple[LiveRun, Renderer] | None = None
        self.hooks = Hooks(
            project,
            manifest,
            self.renderer,
            lambda live: closing_names(self.renderer(live), self._by_table, live),
        )

    def of(
        self,
        resource: Resource,
        render: Callable[[LiveRun], str] | None = None,
        finish: Callable[[str], SqlText] | None = None,
    ) -> SqlCode:
        """`render` gives the SQL in place of the template, and `finish` makes the final query."""
        final = finish or (lambda sql: SqlText(sql, resource.place))
        before, after = self.hooks.before(resource), self.hooks.after(resource)
        sql = None if render else resource.sql
        waits = before or after or (sql and self.hooks.may_read_output(resource, sql))
        if sql and not (waits or self.hooks.may_affect(sql)):
            return SqlCode(final(sql))

        def rendered(live: LiveRun) -> SqlText:
            return final(render(live) if render else sql or self.renderer(live).sql(resource).sql)

        template = SqlText(resource.code, resource.place)
        code = deferred(template, self.reads(resource), rendered, before, after)
        return code if render else replace(code, preview=partial(self.preview, resource))

    def preview(self, resource: Resource) -> list[Query]:
        """Its SQL for a first build and for a later one. Empty if its template needs the run."""
        if resource.language != "sql":
            return []
        texts, renderer = [resource.sql], Renderer(self._project, self._manifest)
        if not resource.sql:
            is_incremental = resource.config.get("materialized") == "incremental"
            contexts = (_PreviewContext(renderer, resource, b) for b in (False, is_incremental))
            try:
                texts = [renderer.rendered(context).sql for context in contexts]
            except NeedsRun:
                return []
        return [Query(sql, self._project.target.schema) for sql in dict.fromkeys(texts) if sql]

    def renderer(self, live: LiveRun) -> Renderer:
        """One for each run."""
        if not self._latest or self._latest[0] is not live:
            run = dbt_run(self._project, self._by_table, live)
            self._latest = live, Renderer(self._project, self._manifest, run)
        return self._latest[1]

    def reads(self, resource: Resource) -> dict[TableName, Place]:
        """The nodes that it refers to, also through ephemeral models and sources."""
        found, seen, pending = {}, {resource.id}, list(resource.depends_on)
        while pending:
            other = self._manifest.resources.get(key := pending.pop(0))
            if not other or key in seen:
                continue
            seen.add(key)
            if other.is_ephemeral:
                pending += other.depends_on
            elif (built := self._by_table.get(_name(other))) and built.id != resource.id:
                found[_name(built)] = resource.place
        return found

    @cached_property
    def _by_table(self) -> dict[TableName, Resource]:
        return {
            _name(each): each
            for each in self._manifest.resources.values()
            if each.kind in ("model", "seed", "snapshot") and not each.is_ephemeral
        }


def _name(resource: Resource) -> TableName:
    return TableName(resource.schema, resource.alias)
