"""A model's options on top of the project's defaults and its folder's."""

import fnmatch
from pathlib import PurePosixPath
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.project.settings.config import Config
from headrace.project.syntax.options import Options, Reader

_WRITING_KEYS = ("materialized", "materialization_strategy")
_ADDING_UP = ("tags", "row_diff_exclude_columns")


def with_defaults(config: Config, own: Options, place: Place) -> Options:
    merged = Options(place)
    for layer in filter(None, (config.defaults, _path_defaults(config, place), own)):
        combined: dict[str, Any] = {
            key: [*_as_list(merged[key]), *_as_list(layer[key])]
            for key in _ADDING_UP
            if merged.get(key) and layer.get(key)
        }
        tolerances = [each.get("row_diff_tolerances") for each in (merged, layer)]
        if isinstance(tolerances[0], Options) and isinstance(tolerances[1], Options):
            combined["row_diff_tolerances"] = tolerances[0].overlaid(tolerances[1], deep=True)
        if any(key in layer for key in _WRITING_KEYS):
            for key in _WRITING_KEYS:
                merged.pop(key, None)
        merged = merged.overlaid(layer)
        merged.update(combined)
    merged.place = place
    return merged


def read_sql_analysis(reader: Reader) -> bool | None:
    """`sql_analysis`, or `sql_validation` as it was once spelled."""
    found = [reader.take(key, bool) for key in ("sql_analysis", "sql_validation")]
    return next((bool(value) for value in found if value is not None), None)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _path_defaults(config: Config, place: Place) -> Options | None:
    if not config.path_defaults or not place.path.startswith("models/"):
        return None
    folders = PurePosixPath(place.path).parts[1:-1]
    ranked = sorted(
        (_specificity(parts), pattern)
        for pattern in config.path_defaults
        if _covers(parts := pattern.strip("/").split("/"), folders)
    )
    if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
        both = f'"{ranked[-1][1]}" and "{ranked[-2][1]}"'
        message = f"path_defaults {both} fit this file equally well. Make one narrower."
        raise ProjectError(message, place=place)
    return config.path_defaults[ranked[-1][1]] if ranked else None


def _specificity(pattern: list[str]) -> tuple[bool, int, int, int]:
    """No wildcard wins. Then more plain names, more single wildcards, and fewer `**`."""
    names, deep = sum("*" not in part for part in pattern), pattern.count("**")
    return names == len(pattern), names, len(pattern) - names - deep, -deep


def _covers(pattern: list[str], folders: tuple[str, ...]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_covers(pattern[1:], folders[i:]) for i in range(len(folders) + 1))
    return (
        bool(folders)
        and fnmatch.fnmatchcase(folders[0], pattern[0])
        and _covers(pattern[1:], folders[1:])
    )
