"""The resources of one package: its files, each joined with its entry in a properties file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError, duplicate
from headrace.project.formats.dbt.jinja.blocks import find_blocks
from headrace.project.formats.dbt.manifest import Kind, Reference, Resource
from headrace.project.formats.dbt.parsing.discovery import Discovery
from headrace.project.formats.dbt.parsing.generic_tests import generic_tests
from headrace.project.formats.dbt.parsing.properties import (
    Docs,
    PropertiesEntry,
    own_config,
    read_declarations,
    rendered,
    yaml_context,
)
from headrace.project.formats.dbt.parsing.sources import source_table
from headrace.project.formats.dbt.parsing.versions import model_versions
from headrace.project.formats.dbt.settings.configuration import default_config, hook_sql
from headrace.project.formats.dbt.settings.documents import YamlMapping, as_list
from headrace.project.formats.dbt.settings.packages import DbtPackage, ProjectFile
from headrace.project.formats.dbt.settings.project import DbtProject
from headrace.project.syntax.documents import read_text

_DESCRIBED: dict[str, Kind] = {
    "models": "model",
    "seeds": "seed",
    "snapshots": "snapshot",
    "analyses": "analysis",
}


class PackageParser:
    """Goes on past a resource that is wrong, so that all problems are reported at once."""

    def __init__(
        self, project: DbtProject, package: DbtPackage, discovery: Discovery, docs: Docs
    ) -> None:
        self.resources: list[Resource] = []
        self.problems: list[Problem] = []
        self._project = project
        self._package = package
        self._discovery = discovery
        self._context = yaml_context(project, package, docs)
        #: What the files hold, by name, until it is joined with its entry.
        self._drafts: dict[tuple[Kind, str], list[Resource]] = {}
        self._described: dict[tuple[Kind, str], Place] = {}

    def parse(self, native: Iterable[Resource]) -> None:
        self._read_files()
        for draft in native:
            self._keep(draft)
        for declaration in read_declarations(self._project, self._package, self.problems):
            with self._reporting(declaration.entry.place):
                self._declare(declaration)
        self._context.env_vars.clear()
        for drafts in self._drafts.values():
            for draft in drafts:
                self._add(draft)
        self._add_hooks()

    def _read_files(self) -> None:
        files = self._package.files_in
        for file in files("seeds", suffixes=(".csv",)):
            self._keep(self._draft("seed", file.stem, file.folders, Place(file.path)))
        for file in files("functions", suffixes=(".sql", ".py")):
            message = "Headrace does not build dbt's functions. Make this one a macro."
            self.problems.append(Problem(message, Place(file.path)))
        code: list[tuple[Kind, list[ProjectFile]]] = [
            ("model", files("models", suffixes=(".sql", ".py"))),
            ("analysis", files("analyses", suffixes=(".sql",))),
            ("test", [f for f in files("tests", suffixes=(".sql",)) if not _is_support(f.folders)]),
            ("snapshot", files("snapshots", suffixes=(".sql",))),
        ]
        for kind, file in ((kind, file) for kind, found in code for file in found):
            with self._reporting(place := Place(file.path)):
                text = read_text(self._project.folder, file.path)
                if kind == "snapshot":
                    folders = (*file.folders, file.stem)
                    for block in find_blocks(text, file.path, "snapshot"):
                        self._keep(self._draft(kind, block.name, folders, block.place, block.body))
                elif text.strip():
                    draft = self._draft(kind, file.stem, file.folders, place, text)
                    self._keep(replace(draft, language="python") if file.suffix == ".py" else draft)

    def _declare(self, declaration: PropertiesEntry) -> None:
        section, written, file = declaration
        self._context.env_vars.clear()
        entry = rendered(written, self._context)
        name, place, folders = entry["name"], entry.place, file.folders
        if section == "sources":
            self._add_source(entry, folders)
        elif section == "exposures":
            calls = " ".join(f"{{{{ {call} }}}}" for call in _node_calls(entry))
            draft = self._draft("exposure", name, folders, place, calls)
            self._add(_described(draft, entry), language=None, code="")
        elif section == "unit_tests":
            self._add_unit_test(entry, folders)
        elif section == "snapshots" and "relation" in entry:
            code = f"select * from {{{{ {entry['relation']} }}}}"
            draft = self._draft("snapshot", name, (*folders, file.stem), place, code)
            self._add_with_tests(draft, entry, folders)
        elif entry.get("versions"):
            stems = [stem for kind, stem in self._drafts if kind == "model"]
            for stem, version, latest, own in model_versions(entry, stems):
                for draft in self._take("model", stem, own.place):
                    versioned = replace(
                        draft,
                        id=f"model.{draft.package}.{name}.v{version}",
                        name=name,
                        fqn=(*draft.fqn[:-1], name, f"v{version}"),
                        version=version,
                        latest_version=latest,
                    )
                    self._add_with_tests(versioned, own, folders)
        else:
            for draft in self._take(_DESCRIBED[section], name, place):
                self._add_with_tests(draft, entry, folders)

    def _add_source(self, source: YamlMapping, folders: tuple[str, ...]) -> None:
        if "overrides" in source:
            raise ProjectError(
                'Headrace lacks "overrides" for sources. Set the package\'s variables, or disable '
                "its source in dbt_project.yml and declare your own."
            )
        names = tuple(sorted(self._context.env_vars))
        for table in source.entries("tables"):
            resource = source_table(self._project, self._package, folders, source, table)
            self.resources.append(replace(resource, env_vars=names))
            for test in generic_tests(resource, table, folders, self._context):
                self._add(test)

    def _add_unit_test(self, entry: YamlMapping, folders: tuple[str, ...]) -> None:
        if not (model := entry.get("model")):
            raise ProjectError('A unit test needs a "model".')
        draft = self._draft("unit_test", entry["name"], (*folders, model), entry.place)
        identity = f"unit_test.{draft.package}.{model}.{draft.name}"
        self._add(replace(_described(draft, entry), id=identity, references=(Reference(model),)))

    def _add_hooks(self) -> None:
        settings = self._package.settings
        for moment in ("on-run-start", "on-run-end"):
            for index, hook in enumerate(as_list(settings.get(moment))):
                name = f"{self._package.name}-{moment}-{index}"
                draft = self._draft("operation", name, ("hooks",), settings.place, hook_sql(hook))
                self._add(replace(draft, config={"tags": [moment]}))

    def _add_with_tests(
        self, draft: Resource, entry: YamlMapping, folders: tuple[str, ...]
    ) -> None:
        if draft.is_native and own_config(entry):
            message = f"{draft.name} is in Headrace's format. Give its options in its own file."
            self.problems.append(Problem(message, entry.place))
        resource = self._add(_described(draft, entry))
        for test in generic_tests(resource, entry, folders, self._context):
            self._add(test)

    def _add(self, draft: Resource, **changes: Any) -> Resource:
        # One that is wrong keeps its name, which spares its readers a second error.
        draft = replace(draft, env_vars=tuple(self._context.env_vars))
        resource = replace(
            draft, language=None, alias=draft.name, config=default_config(draft.kind)
        )
        with self._reporting(draft.place):
            resource = draft if draft.is_native else self._discovery.complete(draft)
        self.resources.append(replace(resource, **changes))
        return resource

    def _draft(
        self, kind: Kind, name: str, folders: tuple[str, ...], place: Place, code: str | None = None
    ) -> Resource:
        package = self._package.name
        return Resource(
            kind=kind,
            id=f"{kind}.{package}.{name}",
            name=name,
            package=package,
            place=place,
            fqn=(package, *folders, name),
            language=None if code is None else "sql",
            code=code or "",
        )

    def _keep(self, draft: Resource) -> None:
        self._drafts.setdefault((draft.kind, draft.name), []).append(draft)

    def _take(self, kind: Kind, name: str, place: Place) -> list[Resource]:
        """The drafts that an entry describes. Several may share a name if one alone is enabled."""
        # dbt lets the section `models` describe seeds and snapshots too.
        kinds: tuple[Kind, ...] = (kind, "seed", "snapshot") if kind == "model" else (kind,)
        for key in ((each, name) for each in kinds):
            if key in self._described:
                raise ProjectError(duplicate(name, self._described[key], place))
            if key in self._drafts:
                self._described[key] = place
                return self._drafts.pop(key)
        message = f'There is no {kind} "{name}", so this entry and its tests do nothing.'
        self.problems.append(Problem(message, place, "warning"))
        return []

    @contextmanager
    def _reporting(self, place: Place) -> Iterator[None]:
        try:
            yield
        except ProjectError as error:
            self.problems += error.at(place)


def _described(draft: Resource, entry: YamlMapping) -> Resource:
    config = draft.config if draft.is_native else own_config(entry)
    return replace(draft, config=config, properties=dict(entry), described_in=entry.place.path)


def _is_support(folders: tuple[str, ...]) -> bool:
    """Whether a file among the tests is a test's macro or a unit test's fixture."""
    return folders[:1] in (("generic",), ("fixtures",))


def _node_calls(exposure: YamlMapping) -> list[str]:
    calls = map(str, as_list(exposure.get("depends_on")))
    return [call for call in calls if call.partition("(")[0].strip() != "metric"]
