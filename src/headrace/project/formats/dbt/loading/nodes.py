"""A model, seed or snapshot as a node, with its constraints as audits."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import ProjectError
from headrace.core.secrets.masking import without_values
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.deferred import LiveRun, deferred
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.scripted import Scripted
from headrace.project.formats.dbt.loading.contracts import constraint_queries, contract_of
from headrace.project.formats.dbt.loading.deferred import LateCode, table_of
from headrace.project.formats.dbt.loading.external import file_hook
from headrace.project.formats.dbt.loading.incremental import incremental_of
from headrace.project.formats.dbt.loading.microbatch import Microbatch, microbatch_of
from headrace.project.formats.dbt.loading.python_models import python_code
from headrace.project.formats.dbt.loading.snapshots import snapshot_of
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import RenderContext, Renderer
from headrace.project.formats.dbt.run import NeedsRun
from headrace.project.formats.dbt.seeds import seed_query
from headrace.project.formats.dbt.settings.documents import as_list
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.python.modules import Modules

MATERIALIZATIONS = {
    "view": Materialization.VIEW,
    "table": Materialization.TABLE,
    "seed": Materialization.TABLE,
    "external": Materialization.TABLE,
    "incremental": Materialization.UPDATE,
    "snapshot": Materialization.UPDATE,
}


class NodeReader:
    def __init__(
        self, project: DbtProject, manifest: DbtManifest, late: LateCode, tracker: ReadTracker
    ) -> None:
        self._project, self._manifest, self._late = project, manifest, late
        self._flags = project.root.settings.section("flags")
        self._modules = Modules(project.folder, tracker)

    def stub(self, resource: Resource) -> Node:
        """A node with no code, which spares the readers of a broken one a second error."""
        description = resource.properties.get("description")
        return Node(
            "seed" if resource.kind == "seed" else "model",
            f"{resource.name}_v{resource.version}" if resource.version else resource.name,
            table_of(self._project, resource),
            resource.place,
            None,
            Materialization.TABLE,
            description=without_values(str(description)) if description else None,
            tags=tuple(resource.config.get("tags", ())),
        )

    def node(self, resource: Resource) -> Node:
        if resource.kind == "seed" and resource.schema:
            resource = replace(
                resource, sql=seed_query(self._project.folder, resource, self._flags)
            )
        is_python = resource.language == "python"
        if not (resource.sql or resource.is_deferred or is_python):
            return self.stub(resource)
        if is_python:
            self._modules.reachable_from([resource.place.path])  # So that their edits are noticed.
        update, writing = self._update(resource), MATERIALIZATIONS[resource.config["materialized"]]
        key = resource.config.get("unique_key")
        return replace(
            self.stub(resource),
            code=self._code(resource, update),
            writing=Materialization.TABLE if is_python and not update else writing,
            contract=contract_of(resource),
            update=update,
            properties={"unique_key": as_list(key)} if key else {},
        )

    def constraints(self, model: Resource) -> Iterator[Audit]:
        # A foreign key may name any table, as the templates of operations may.
        subject = replace(model, kind="operation")
        renderer, table = Renderer(self._project, self._manifest), table_of(self._project, model)
        for name, template in constraint_queries(model):
            try:
                sql = renderer.hook(subject, template).sql
            except NeedsRun:
                raise ProjectError(f"The constraint {name} cannot depend on the run.") from None
            code = SqlCode(SqlText(sql, model.place, (model.place.line,) * (sql.count("\n") + 1)))
            yield Audit(name, model.place, table, code=code)

    def _update(self, resource: Resource) -> Scripted | None:
        if resource.kind == "snapshot":
            return snapshot_of(resource, self._flags)
        if resource.config["materialized"] == "snapshot":
            raise ProjectError("A snapshot belongs in the snapshots folder.")
        if resource.config["materialized"] != "incremental":
            return None
        if resource.config.get("incremental_strategy") != "microbatch":
            return incremental_of(resource)
        if resource.language == "python":
            raise ProjectError("Only SQL models can use microbatch.")
        return microbatch_of(resource)

    def _code(self, resource: Resource, update: Scripted | None) -> SqlCode:
        late, is_external = self._late, resource.config["materialized"] == "external"
        if not update and not is_external and resource.language != "python":
            return late.of(resource)
        before, after = late.hooks.before(resource), late.hooks.after(resource)
        if is_external:
            after = [file_hook(self._project, resource, late), *after]
        render = partial(self._render, resource, update)
        template = SqlText(resource.code, resource.place)
        code = deferred(template, late.reads(resource), render, before, after)
        return replace(code, preview=partial(late.preview, resource))

    def _render(
        self, resource: Resource, update: Scripted | None, live: LiveRun
    ) -> SqlText | PythonCode:
        renderer, table = self._late.renderer(live), table_of(self._project, resource)
        context = RenderContext(renderer, resource)
        existing = context.names["load_relation"](context.this) if update else None
        restarts = resource.kind == "model" and context.names["should_full_refresh"]()
        builds_on = existing and existing.is_table and not restarts
        if resource.language == "python":
            return python_code(renderer, self._modules, live, resource, bool(builds_on))
        if isinstance(update, Microbatch):
            sql = update.run_batches(renderer, resource, live.request.bounds)
        else:
            sql = resource.sql or renderer.rendered(context).sql
        if builds_on:
            # Its table counts as an input, so it runs again as under dbt until that stays the same.
            sql = f"with __before as (from {table.sql}) from ({sql}\n)"
        return SqlText(sql, resource.place)
