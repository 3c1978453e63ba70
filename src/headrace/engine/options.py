"""Giving a connection the extensions and settings that its project lists."""

from collections.abc import Collection
from typing import Any, Protocol

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import literal, quote
from headrace.core.secrets.masking import STARS, is_secret_name, without_values
from headrace.engine.errors import QueryError
from headrace.pipeline.duckdb_options import DuckDbOptions


class _Alterable(Protocol):
    """What is needed here of a `Connection`."""

    def execute(self, sql: str) -> list[Any]: ...

    def alter(self, sql: str) -> object: ...


def apply_options(connection: _Alterable, options: DuckDbOptions, fixed: Collection[str]) -> None:
    """Settings in `fixed` keep the value that they have."""
    options = options.with_values
    wanted = [name for name in options.settings if name not in fixed]
    # DuckDB's own settings can say where extensions are, and extensions bring more settings.
    known = _setting_names(connection)
    for name in [name for name in wanted if name in known]:
        _set(connection, options, name)
    for extension in options.extensions:
        _load(connection, options, extension)
    for name in [name for name in wanted if name not in known]:
        if name not in (names := _setting_names(connection)):
            hint = did_you_mean(name, names, 'If an extension has it, list that in "extensions".')
            raise ProjectError(f'DuckDB has no setting "{name}".{hint}', place=options.place)
        _set(connection, options, name)


def _setting_names(connection: _Alterable) -> set[str]:
    rows = connection.execute("SELECT name, aliases FROM duckdb_settings()")
    return {each.lower() for name, aliases in rows for each in (name, *aliases)}


def _set(connection: _Alterable, options: DuckDbOptions, name: str) -> None:
    value = options.settings[name]
    try:
        connection.alter(f"SET GLOBAL {quote(name)} = {literal(value)}")
    except QueryError as error:
        cause = error.message.replace(str(value), STARS) if is_secret_name(name) else error.message
        message = f"DuckDB refuses the setting {name}: {without_values(cause)}"
        raise ProjectError(message, place=options.place) from None


def _load(connection: _Alterable, options: DuckDbOptions, extension: str) -> None:
    """It is downloaded only if it is neither built in nor installed."""
    repository, _, name = extension.rpartition("/")
    try:
        try:
            connection.alter(f"LOAD {quote(name)}")
        except QueryError:
            own = options.settings.get("custom_extension_repository")
            origin = (
                f" FROM {quote(repository)}"
                if repository
                else f" FROM {literal(own)}"
                if own
                else ""
            )
            connection.alter(f"INSTALL {quote(name)}{origin}; LOAD {quote(name)}")
    except QueryError as error:
        raise ProjectError(
            f'The DuckDB extension "{name}" is not installed, and could not be fetched. Check its '
            f'name, or remove it from "extensions". DuckDB says: {error.message}',
            place=options.place,
        ) from None
