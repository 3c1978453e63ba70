"""dbt's hooks, `sql_header` and operations, as the hooks that the runner calls."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Literal

from headrace.core.errors import Problem, ProjectError
from headrace.core.names import fold
from headrace.core.statements import Effect, Statement, ignored, statements, words
from headrace.pipeline.deferred import Hook, LiveRun, RunHooks
from headrace.project.formats.dbt.loading.profile import attachments, setup_hooks
from headrace.project.formats.dbt.manifest import DbtManifest, Resource
from headrace.project.formats.dbt.rendering import Renderer
from headrace.project.formats.dbt.run import NeedsRun, Run
from headrace.project.formats.dbt.settings.project import DbtProject

_CATALOG = re.compile(r"information_schema|duckdb_(?:tables|views|columns|schemas)", re.IGNORECASE)
#: After one of these, SQL that names its target may bind otherwise than before the run.
_SHAPING = (Effect.CREATE, Effect.DEFINE, Effect.CHANGE, Effect.RENAME, Effect.ATTACH)
_ATTACHED_FILE = re.compile(r"(\w+)(?:\.\w+)?'")
_READS_FILE = re.compile(r"(?:\bread_\w+\(|_scan\(|\bfrom|\bjoin)[\s\[]*'", re.IGNORECASE)
_NO_RESULTS: dict[str, Any] = {"results": [], "schemas": [], "database_schemas": []}


def reads_catalog(sql: str) -> bool:
    return bool(_CATALOG.search(sql))


class Hooks:
    """Hooks are tried ahead of the run, to drop those that do nothing and see what others make."""

    def __init__(
        self,
        project: DbtProject,
        manifest: DbtManifest,
        renderer: Callable[[LiveRun], Renderer],
        closing_names: Callable[[LiveRun], Mapping[str, Any]],
    ) -> None:
        self._project, self._manifest = project, manifest
        self._renderer, self._closing_names = renderer, closing_names
        self._ignored: dict[str, Problem] = {}
        #: The folded names of the tables, macros and databases that hooks may make or change.
        self._made = {fold(each.alias) for each in attachments(project.target)}
        self._exports = self._loads_extension = False
        self._kept = {
            (resource.id, key): kept
            for resource in manifest.resources.values()
            for key in ("pre-hook", "sql_header", "post-hook", "operation")
            if (kept := [t for t in _templates(resource, key) if self._matters(resource, t)])
        }

    @property
    def problems(self) -> list[Problem]:
        return list(self._ignored.values())

    def may_affect(self, sql: str) -> bool:
        """Whether SQL can be checked only once the hooks before it have run."""
        reads_files = self._exports and _READS_FILE.search(sql)
        is_named = self._made and not self._made.isdisjoint(words(sql))
        return bool(self._loads_extension or reads_files or is_named or reads_catalog(sql))

    @property
    def may_affect_models(self) -> bool:
        """If not, only SQL that `reads_catalog` has to wait for the run."""
        return bool(self._loads_extension or self._exports or self._made or self._after_external)

    def may_read_output(self, resource: Resource, sql: str) -> bool:
        """Whether it reads a file, and comes after an external model, which may write that."""
        return resource.id in self._after_external and bool(_READS_FILE.search(sql))

    @cached_property
    def _after_external(self) -> set[str]:
        resources, readers = self._manifest.resources.values(), dict[str, list[str]]()
        for each in resources:
            for key in each.depends_on:
                readers.setdefault(key, []).append(each.id)
        found = {each.id for each in resources if each.config.get("materialized") == "external"}
        pending = list(found)
        while pending:
            new = set(readers.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    def before(self, resource: Resource) -> list[Hook]:
        return [*self._hooks(resource, "pre-hook"), *self._hooks(resource, "sql_header")]

    def after(self, resource: Resource) -> list[Hook]:
        return self._hooks(resource, "post-hook")

    def of_run(self) -> RunHooks:
        """Those of packages come first, by the package's name, and the project's own last."""
        root = self._manifest.name
        operations = [r for r in self._manifest.resources.values() if r.kind == "operation"]
        operations.sort(key=lambda each: (each.package == root, each.package))
        start, end = (
            tuple(
                hook
                for each in operations
                if moment in each.config["tags"]
                for hook in self._hooks(each, "operation", moment)
            )
            for moment in ("on-run-start", "on-run-end")
        )
        target = self._project.target
        return RunHooks(setup_hooks(target), start, end, self._operation, target.database)

    def _operation(self, name: str, arguments: Mapping[str, Any]) -> Hook:
        macros, root = self._project.macros, self._manifest.name
        if not macros.find(name, root):  # Unlike a template, a command may leave out the package.
            owners = (package for package, own in macros.packages.items() if name in own)
            name = next((f"{package}.{name}" for package in owners), name)
        macro = macros.named(name, root)
        place = macro.place or self._project.root.settings.place
        return Hook(name, place, lambda live: self._renderer(live).call_macro(name, arguments))

    def _hooks(self, resource: Resource, key: str, moment: str | None = None) -> list[Hook]:
        return [
            Hook(
                f"the {moment} hook" if moment else f"the {key}",
                resource.place,
                partial(self._perform, resource, template, moment == "on-run-end"),
            )
            for template in self._kept.get((resource.id, key), ())
        ]

    def _perform(self, resource: Resource, template: str, is_last: bool, live: LiveRun) -> None:
        names = self._closing_names(live) if is_last else {}
        live.database.execute(self._renderer(live).hook(resource, template, **names).sql)

    def _matters(self, resource: Resource, template: str) -> bool:
        try:
            if "on-run-end" in resource.config.get("tags", ()):
                raise NeedsRun  # It is given the run's results.
            sql = Renderer(self._project, self._manifest).hook(resource, template).sql
        except (NeedsRun, ProjectError):  # An error is reported if the hook is run.
            self._note_made(self._rehearsed(resource, template))
            return True
        found = list(statements(sql))
        if any(each.effect not in (Effect.NOTHING, Effect.IGNORED) for each in found):
            self._note_made(found)
            return True
        for kind in filter(None, (each.kind for each in found)):
            self._ignored.setdefault(kind, Problem(ignored(kind), resource.place, "warning"))
        return False

    def _rehearsed(self, resource: Resource, template: str) -> list[Statement]:
        """The statements that a hook would run on an empty database, as far as it gets."""
        database = _Recorder()
        renderer = Renderer(self._project, self._manifest, Run(database, lambda _: None))
        with suppress(ProjectError):
            database.execute(renderer.hook(resource, template, **_NO_RESULTS).sql)
        return database.statements

    def _note_made(self, found: Sequence[Statement]) -> None:
        for each in found:
            self._exports |= each.effect is Effect.EXPORT
            self._loads_extension |= each.kind == "load"
            if each.effect in _SHAPING and each.kind != "schema":
                names = each.target[-1:] or _ATTACHED_FILE.findall(each.sql)
                self._made.update(map(fold, filter(None, (*names, each.new_name))))


class _Recorder:
    def __init__(self) -> None:
        self.statements: list[Statement] = []

    def execute(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        self.statements += statements(sql)
        return (), ()

    def relations(self, database: str, schema: str) -> dict[str, Literal["table", "view"]]:
        return {}

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        return ()


def _templates(resource: Resource, key: str) -> Iterator[str]:
    if key == "operation":
        yield from [resource.code] if resource.kind == "operation" and resource.language else []
    elif resource.kind in ("model", "seed", "snapshot") and not resource.is_ephemeral:
        value = resource.config.get(key) or ()
        yield from [value] if isinstance(value, str) else (hook["sql"] for hook in value)
