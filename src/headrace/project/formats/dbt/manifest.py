"""Everything that a dbt project declares, with its configuration and references resolved."""

from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

from headrace.core.errors import Place, Problem, ProjectError, did_you_mean

Kind = Literal[
    "model",
    "seed",
    "snapshot",
    "source",
    "test",
    "unit_test",
    "analysis",
    "operation",
    "exposure",
]


class Reference(Struct, frozen=True):
    """A call of `ref`, or of `source` if `source` is set."""

    name: str
    package: str | None = None
    version: str | None = None
    source: str | None = None

    def __str__(self) -> str:
        if self.source:
            return f"source('{self.source}', '{self.name}')"
        package = f"'{self.package}', " if self.package else ""
        version = f", v={self.version}" if self.version else ""
        return f"ref({package}'{self.name}'{version})"


class GenericTest(Struct, frozen=True):
    """One use of a test macro."""

    name: str
    namespace: str | None
    #: As written, so a value may be a template. `model` is not among them.
    arguments: dict[str, Any]
    subject: Reference


class Resource(Struct, frozen=True, kw_only=True):
    """A model, test, source or any other node of dbt's graph."""

    kind: Kind
    #: dbt's `unique_id`, such as `model.shop.orders`.
    id: str
    name: str
    package: str
    #: Where `code` starts, or where the resource is declared.
    place: Place
    #: The package, folders and name, which configuration and selectors match.
    fqn: tuple[str, ...]
    config: dict[str, Any] = {}
    #: Its entry in a properties file: `description`, `columns`, `freshness`, `given` and so on.
    properties: dict[str, Any] = {}
    #: None if it has no code, or if its code has a mistake, which is among the problems.
    language: Literal["sql", "python"] | None = None
    code: str = ""
    database: str = ""
    schema: str = ""
    alias: str = ""
    version: str | None = None
    latest_version: str | None = None
    source_name: str | None = None
    #: The SQL that stands for a source whose rows are in files.
    external_location: str | None = None
    test: GenericTest | None = None
    references: tuple[Reference, ...] = ()
    #: The ids of what `references` name.
    depends_on: tuple[str, ...] = ()
    #: The final SQL, with placeholders for the values of environment variables that are hidden.
    sql: str | None = None
    #: Whether its SQL depends on the database or the run, and so is rendered just before it runs.
    is_deferred: bool = False
    env_vars: tuple[str, ...] = ()
    #: The path of the properties file that has its entry.
    described_in: str | None = None
    #: Whether it only stands for a model in Headrace's own format, which decides its options.
    is_native: bool = False

    @property
    def is_enabled(self) -> bool:
        return bool(self.config.get("enabled", True))

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"


class DbtManifest(Struct, frozen=True, dict=True):
    #: The name of the root package.
    name: str
    resources: dict[str, Resource]
    disabled: tuple[Resource, ...] = ()
    problems: tuple[Problem, ...] = ()
    #: Each environment variable that was asked for, set or not. A change in one outdates this.
    env_vars: tuple[str, ...] = ()

    def find(self, reference: Reference, package: str) -> Resource:
        """What a reference written in `package` names. The root's comes first, then its own."""
        found = [
            each
            for each in self._by_name.get((reference.source, reference.name), ())
            if reference.package in (None, each.package)
            and each.version == (reference.version or each.latest_version)
        ]
        found.sort(key=lambda each: (each.package != self.name, each.package != package))
        if len(found) > 1 and found[0].package not in (self.name, package):
            raise ProjectError(
                f"{reference} is in both {found[0].package} and {found[1].package}. "
                "Give the package as the first argument."
            )
        if found:
            return found[0]
        if self.is_disabled(reference):
            raise ProjectError(f"{reference} is disabled. Enable it, or disable what reads it.")
        names = {name for source, name in self._by_name if source == reference.source}
        hint = did_you_mean(reference.name, names - {reference.name})
        raise ProjectError(f"{reference} names nothing in this project.{hint}")

    def is_disabled(self, reference: Reference) -> bool:
        wanted = (reference.source, reference.name)
        return any((each.source_name, each.name) == wanted for each in self.disabled)

    @cached_property
    def _by_name(self) -> dict[tuple[str | None, str], list[Resource]]:
        index: dict[tuple[str | None, str], list[Resource]] = {}
        for each in self.resources.values():
            if each.kind in ("model", "seed", "snapshot", "source"):
                index.setdefault((each.source_name, each.name), []).append(each)
        return index
