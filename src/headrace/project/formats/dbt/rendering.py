"""The SQL of a manifest's resources, ahead of a run where that is possible, and else within it."""

import os
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.secrets import masking
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline import env_vars, placeholders
from headrace.project.formats.dbt.database_name import without_database
from headrace.project.formats.dbt.jinja.graph import graph_values, relation_of
from headrace.project.formats.dbt.jinja.node_context import NodeContext
from headrace.project.formats.dbt.jinja.relations import DbtRelation
from headrace.project.formats.dbt.jinja.templates import LazyNames, located
from headrace.project.formats.dbt.manifest import DbtManifest, Reference, Resource
from headrace.project.formats.dbt.parsing.discovery import is_built_in_column_test
from headrace.project.formats.dbt.run import NeedsRun, Run
from headrace.project.formats.dbt.settings.project import DbtProject

_WITH = re.compile(r"\s*with(\s+recursive)?\b", re.IGNORECASE)


class Rendered(Struct, frozen=True):
    #: With a placeholder (see `pipeline.env_vars`) for each value that must not be stored.
    sql: str
    env_vars: tuple[str, ...]
    warnings: tuple[Problem, ...]


class Renderer:
    """With no run, a template that needs one raises `NeedsRun`."""

    def __init__(self, project: DbtProject, manifest: DbtManifest, run: Run | None = None) -> None:
        self.project = project
        self.manifest = manifest
        self.run = run
        self._is_customized = cache(project.macros.is_customized)
        self._test_forms: dict[str, str] = {}
        self._relations: dict[str, DbtRelation] = {}

    def sql(self, resource: Resource, **names: Any) -> Rendered:
        """Its SQL, with the ephemeral models that it reads. `names` are added to its context."""
        return self.rendered(RenderContext(self, resource, names))

    def rendered(self, context: "RenderContext") -> Rendered:
        return self._finished(context, self._plain_test(context) or context.render_code())

    def relation(self, resource: Resource) -> DbtRelation:
        """With its database, as templates may put the name into a value."""
        if resource.id not in self._relations:
            relation = relation_of(self.project, resource)
            self._relations[resource.id] = relation.include(database=True)
        return self._relations[resource.id]

    def hook(self, resource: Resource, template: str, **names: Any) -> Rendered:
        """The statements of one of its hooks."""
        context = RenderContext(self, resource, names)
        return self._finished(context, context.render(template, resource.place))

    def call_macro(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """What `run-operation` does. The macro may refer to any resource."""
        root, target = self.project.root.name, self.project.target
        macro = self.project.macros.named(name, root)
        operation = Resource(
            kind="operation",
            id=f"operation.{root}.{name}",
            name=name,
            package=root,
            place=macro.place or Place("dbt_project.yml"),
            fqn=(root, name),
            database=target.database,
            schema=target.schema,
        )
        try:
            return RenderContext(self, operation).call(macro, **arguments)
        except Exception as error:
            raise located(error, None, operation.place) from None

    @cached_property
    def graph(self) -> dict[str, dict[str, Any]]:
        return graph_values(self.project, self.manifest)

    def _plain_test(self, context: "RenderContext") -> str | None:
        """Most tests are `unique` or `not_null` with no options. Each macro is called only once."""
        resource, test = context.resource, context.resource.test
        has_options = resource.config.get("where") or resource.config.get("store_failures")
        if not test or has_options or not is_built_in_column_test(resource, self._is_customized):
            return None
        if test.name not in self._test_forms:
            self._test_forms[test.name] = context.names[f"test_{test.name}"]("{}", "{column_name}")
        form = self._test_forms[test.name]
        return form.format(context.resolve(test.subject), **test.arguments)

    def _finished(self, context: "RenderContext", sql: str) -> Rendered:
        if ctes := self._ctes(context, {}):
            opening = _WITH.match(masked(sql))
            listed = ", ".join(ctes.values())
            at = opening.end() if opening else 0
            sql = f"{sql[:at]} {listed},{sql[at:]}" if opening else f"with {listed} {sql}"
        if not self.project.names_database:
            sql = without_database(sql, self.project.target.database)
        names = tuple(sorted(context.env_vars))
        if self.run and not context.env_vars <= set(self.manifest.env_vars):
            self.run.note_volatile()  # Nothing watches a variable that only the run came to read.
        return Rendered(_concealed(sql, names), names, tuple(context.warnings))

    def _ctes(self, reader: "RenderContext", ctes: dict[str, str]) -> dict[str, str]:
        """Add the ephemeral models that a template read, each after those that it reads."""
        for model in reader.ephemeral:
            if model.id not in ctes:
                context = RenderContext(self, model)
                sql = context.render_code()
                self._ctes(context, ctes)
                ctes[model.id] = f"{DbtRelation.add_ephemeral_prefix(model.alias)} as (\n{sql}\n)"
                reader.env_vars |= context.env_vars
        return ctes


class RenderContext(NodeContext):
    execute = True

    def __init__(
        self, renderer: Renderer, resource: Resource, extra: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(renderer.project, resource, extra)
        self.env_vars.update(resource.env_vars, renderer.project.secrets)
        self.ephemeral: list[Resource] = []
        self.warnings: list[Problem] = []
        self._renderer = renderer

    @property
    def run(self) -> Run:
        if self._renderer.run is None:
            raise NeedsRun
        return self._renderer.run

    @property
    def graph(self) -> dict[str, dict[str, Any]]:
        return self._renderer.graph

    @property
    def this(self) -> DbtRelation:
        return self._renderer.relation(self.resource)

    def find(self, name: str) -> Any:
        if name in ("invocation_id", "run_started_at"):
            self.run.note_volatile()
        found = super().find(name)
        return LazyNames(lambda module: self._module(found, module)) if name == "modules" else found

    def resolve(self, reference: Reference) -> DbtRelation:
        found = self._renderer.manifest.find(reference, self.resource.package)
        own = self.resource
        is_known = found.id in own.depends_on or found.id == own.id or own.kind == "operation"
        if not is_known and found.kind != "source":
            raise ProjectError(
                f"{reference} is only reached while the project runs, too late to order the "
                f"build. Add this line to {own.name}: -- depends_on: {{{{ {reference} }}}}"
            )
        if found.kind == "source":
            self.env_vars.update(found.env_vars)
        if not found.is_ephemeral:
            return self._renderer.relation(found)
        self.ephemeral.append(found)
        name = DbtRelation.add_ephemeral_prefix(found.alias)
        return DbtRelation(identifier=name, type="cte").quote(identifier=False)

    def configure(self, options: Mapping[str, Any]) -> None:
        """The configuration was settled when the project was parsed."""

    def warn(self, message: Any, node: Any = None) -> str:
        self.warnings.append(Problem(str(message).strip(), self.resource.place, "warning"))
        if self._renderer.run:
            self.run.log(f"warning: {self.warnings[-1]}")
        return ""

    def _module(self, modules: Mapping[str, Any], name: str) -> Any:
        if name == "datetime":  # It can read the clock.
            self.run.note_volatile()
        return modules[name]


def _concealed(sql: str, names: tuple[str, ...]) -> str:
    """Templates compute with the variables' values, so these are found again in the result."""
    hidden = masking.stand_ins() if names else {}
    values = {value: name for name in names if (value := os.environ.get(name)) and value in hidden}
    text = sql
    for value in sorted(values, key=len, reverse=True):
        mark = placeholders.placeholder(values[value])
        # A placeholder in a string gets its value with the quotes doubled.
        for spelling in dict.fromkeys((value.replace("'", "''"), value)):
            attempt = text.replace(spelling, mark)
            filled = env_vars.filled(SqlText(attempt, Place("")))[0].text
            if placeholders.with_values(filled) == sql:
                text = attempt
    return text


def with_sql(project: DbtProject, manifest: DbtManifest) -> DbtManifest:
    """The manifest with the SQL of each resource that needs no run, and the others marked."""
    renderer = Renderer(project, manifest)
    resources, problems = dict(manifest.resources), list(manifest.problems)
    for resource in manifest.resources.values():
        if resource.language != "sql":
            continue
        try:
            if resource.kind == "operation":
                raise NeedsRun  # Hooks at the end of a run are given its results.
            rendered = renderer.sql(resource)
        except NeedsRun:
            resources[resource.id] = replace(resource, is_deferred=True)
        except ProjectError as error:
            found = error.at(resource.place)
            if resource.kind == "analysis":  # No build runs it.
                found = tuple(replace(each, severity="warning") for each in found)
            problems += found
        else:
            resources[resource.id] = replace(resource, sql=rendered.sql, env_vars=rendered.env_vars)
            problems += rendered.warnings
    return replace(
        manifest,
        resources=resources,
        problems=tuple(dict.fromkeys(problems)),
        env_vars=tuple(sorted(project.templates.env_vars)),
    )
