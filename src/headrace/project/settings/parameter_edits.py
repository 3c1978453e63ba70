"""Changing a parameter in the project file, with its comments and layout kept."""

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from headrace.core.errors import ProjectError
from headrace.core.names import Scalar
from headrace.project.settings.config import Config
from headrace.project.syntax.documents import read_text


def write_parameter(config: Config, name: str, keys: Mapping[str, Scalar | None] | None) -> None:
    """Set a parameter's keys, removing those that are None; or with no keys remove it all."""
    file = config.settings_file or config.file
    assert file
    path = (config.root / file).resolve()
    if not path.exists():
        raise ProjectError(f'Parameters go in {file}. Make it, with the line format = "dbt".')
    parse = _parse_toml if file.endswith(".toml") else _parse_yaml
    document, render = parse(read_text(config.root, file))
    if not document.get("parameters"):
        document["parameters"] = {name: {}}
    parameters = document["parameters"]
    if keys is None:
        parameters.pop(name, None)
    else:
        if not parameters.get(name):
            parameters[name] = {}
        for key, value in keys.items():
            if value is None:
                parameters[name].pop(key, None)
            else:
                parameters[name][key] = value
    if not parameters:
        del document["parameters"]
    try:
        _replace_text(path, render())
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "the new text is not UTF-8"
        raise ProjectError(f"Cannot write {path}: {reason}.") from error


def _replace_text(path: Path, text: str) -> None:
    """Replace a file atomically, keeping its line ends and permissions."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    try:
        draft.write_text(text, encoding="utf-8", newline=newline)
        draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _parse_toml(text: str) -> tuple[Any, Callable[[], str]]:
    import tomlkit

    document = tomlkit.parse(text)
    return document, document.as_string


def _parse_yaml(text: str) -> tuple[Any, Callable[[], str]]:
    from ruamel.yaml import YAML
    from ruamel.yaml.util import load_yaml_guess_indent

    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    _, indent, offset = load_yaml_guess_indent(text)
    yaml.indent(mapping=(indent or 2) - (offset or 0), sequence=indent or 2, offset=offset or 0)
    document = yaml.load(text) or {}

    def render() -> str:
        yaml.dump(document, out := io.StringIO())
        return out.getvalue()

    return document, render
