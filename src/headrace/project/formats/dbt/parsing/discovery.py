"""The first rendering, which finds a resource's references and configuration and runs no query."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Literal

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.secrets import masking
from headrace.project.formats.dbt.jinja.node_context import NodeContext
from headrace.project.formats.dbt.jinja.relations import DbtRelation
from headrace.project.formats.dbt.jinja.templates import is_template
from headrace.project.formats.dbt.manifest import Reference, Resource
from headrace.project.formats.dbt.parsing.python_models import python_calls
from headrace.project.formats.dbt.run import Run
from headrace.project.formats.dbt.settings.configuration import HOOKS, configure
from headrace.project.formats.dbt.settings.project import DbtProject


class _EmptyDatabase:
    def execute(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        return (), ()

    def relations(self, database: str, schema: str) -> dict[str, Literal["table", "view"]]:
        return {}

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        return ()


class _ParseContext(NodeContext):
    lenient = True
    execute = False
    graph = property(lambda self: {})

    def __init__(self, project: DbtProject, resource: Resource) -> None:
        super().__init__(project, resource)
        self.references: list[Reference] = []
        self.layers: list[Mapping[str, Any]] = []

    @cached_property
    def run(self) -> Run:
        return Run(_EmptyDatabase(), log=lambda message: None, command="parse")

    def resolve(self, reference: Reference) -> DbtRelation:
        self.references.append(reference)
        return DbtRelation(self.resource.database, self.resource.schema, reference.name)

    def configure(self, options: Mapping[str, Any]) -> None:
        self.layers.append(options)

    def warn(self, message: Any, node: Any = None) -> str:
        return ""


def is_built_in_column_test(resource: Resource, is_customized: Callable[[str, str], bool]) -> bool:
    """Whether it is `unique` or `not_null`, as most tests are, and no macro overrides that."""
    if not (test := resource.test):
        return False
    macros = (f"test_{test.name}", "get_where_subquery", "ref", "source")
    return (
        (test.namespace, test.name) in ((None, "unique"), (None, "not_null"))
        and list(test.arguments) == ["column_name"]
        and not is_template(str(test.arguments["column_name"]))
        and not any(is_customized(macro, resource.package) for macro in macros)
    )


class Discovery:
    """Completes resources that have only their code and their place in a package."""

    def __init__(self, project: DbtProject) -> None:
        self._project = project
        self._is_customized = cache(project.macros.is_customized)
        self._default_names: dict[tuple[str, ...], str] = {}

    def complete(self, draft: Resource) -> Resource:
        """With references, configuration and names. `draft.config` is that of its properties."""
        try:
            return self._complete(draft)
        except ProjectError as error:
            raise ProjectError(*error.at(draft.place)) from None

    def _complete(self, draft: Resource) -> Resource:
        project, target = self._project, self._project.target
        scope = (draft.kind, draft.fqn, project.packages[draft.package], project.root)
        resource = replace(
            draft,
            config=configure(*scope, draft.config),
            database=target.database,
            schema=target.schema,
            alias=draft.name,
        )
        context = _ParseContext(project, resource)
        if draft.language == "python":
            context.references, context.layers = python_calls(draft)
        elif draft.test and is_built_in_column_test(draft, self._is_customized):
            context.references.append(draft.test.subject)
        elif draft.language == "sql":
            context.render_code()
        if context.layers:
            # A generic test's macro gives defaults, where a model's own code has the last word.
            layers = (
                [*context.layers, draft.config] if draft.test else [draft.config, *context.layers]
            )
            context.resource = resource = replace(resource, config=configure(*scope, *layers))
        for key in HOOKS:
            for hook in resource.config.get(key, ()):
                context.render(hook["sql"], draft.place)
        references = tuple(dict.fromkeys([*draft.references, *context.references]))
        return replace(
            resource,
            references=references,
            database=self._name("database", context),
            schema=self._name("schema", context),
            alias=self._name("alias", context),
            env_vars=tuple(sorted({*draft.env_vars, *context.env_vars})),
        )

    def _name(self, part: str, context: _ParseContext) -> str:
        resource, macro = context.resource, f"generate_{part}_name"
        custom = resource.config.get(part)
        if resource.kind == "snapshot" and resource.config.get(f"target_{part}"):
            name = str(resource.config[f"target_{part}"])
        elif self._is_customized(macro, resource.package) or resource.version:
            name = str(context.names[macro](custom, context.model)).strip()
        elif part == "alias" and not custom:
            return resource.name
        else:  # The built-in macro then looks at nothing but `custom`.
            if (key := (part, repr(custom))) not in self._default_names:
                self._default_names[key] = str(context.names[macro](custom, context.model))
            name = self._default_names[key]
        masking.note_name(name)
        return name
