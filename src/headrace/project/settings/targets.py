"""Targets: where a project's tables go, and where its managed sources are."""

from typing import Any, Literal

from msgspec import Struct

from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.core.names import checked_namespace
from headrace.project.settings.variables import Variables, plain
from headrace.project.syntax.options import Options, Reader

_MissingOrigin = Literal["allow", "require_confirmation", "deny"]
#: These steer `sqb clone` and `sqb diff`, or choose a warehouse.
_WITHOUT_EFFECT = ("clone", "diff", "warehouses")


class TargetSettings(Struct, frozen=True):
    name: str | None = None
    schema: str | None = None
    loader_schema: str | None = None
    variables: dict[str, Any] = {}
    defer_sources_to: str | None = None
    concurrency: int | None = None
    connection: str | None = None
    database: str | None = None
    execution_limits: Options | None = None
    requires_origins: bool = False


class Targets:
    """Reads a target only when it is used, as others may need unset environment variables."""

    def __init__(self, top: Reader, variables: Variables) -> None:
        self._top, self._variables = top, variables
        self._sections = dict(top.sections("targets", "Target"))

    def active(self, wanted: str | None) -> TargetSettings:
        top, names = self._top, list(self._sections)
        local, default = top.take("target", str), top.take("default_target", str)
        name = wanted or local or default or (names[0] if len(names) == 1 else None)
        if names and not name:
            top.fail("targets", "There are several targets. Set default_target, or pass --target.")
        return self.named(name, "targets" if wanted else "target" if local else "default_target")

    def named(self, name: str | None, key: str = "targets") -> TargetSettings:
        if name not in self._sections:
            if name:
                others = f"Its targets: {listed(self._sections) or 'none'}."
                hint = did_you_mean(name, self._sections, others)
                self._top.fail(key, f'The project has no target "{name}".{hint}')
            return TargetSettings()
        problems = self._top.problems
        options = self._variables.filled(self._sections[name].options, problems)
        reader = Reader(options, problems, f'Target "{name}"')
        target = TargetSettings(
            name,
            None if reader.raw("schema") == "preserve" else _namespace(reader, "schema"),
            _namespace(reader, "loader_schema"),
            plain(reader.section("vars").options),
            reader.take("defer_sources_to", str),
            read_concurrency(reader),
            None if isinstance(reader.raw("connection"), dict) else reader.take("connection", str),
            None if reader.raw("database") == "preserve" else reader.take("database", str),
            reader.section("execution_limits").options,
            reader.take("missing_migration_origin", _MissingOrigin) not in (None, "allow"),
        )
        reader.untaken(_WITHOUT_EFFECT)
        reader.finish()
        return target


def read_concurrency(section: Reader) -> int | None:
    value: int | None = section.take("concurrency", int)
    if value is not None and not 1 <= value <= 1024:
        section.fail("concurrency", '"concurrency" must be from 1 to 1024.')
    return value


def _namespace(reader: Reader, key: str) -> str | None:
    name = reader.take(key, str)
    try:
        return checked_namespace(name) if name else None
    except ProjectError as error:
        reader.fail(key, str(error))
        return None
