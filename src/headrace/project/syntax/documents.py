"""A project's files as text, and its TOML and YAML as options."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.project.syntax.options import Number, Options

MAX_FILE_BYTES = 16 * 2**20
MAX_NESTING = 64
_MOST_FILES_BYTES = 2**16
_MAX_YAML_VALUES = 2_000_000
_NOT_UTF8 = "This file is not UTF-8. Save it as UTF-8."
_TOML_KEY = re.compile(r"""(?:^|[\[{,.])\s*+(?:"([^"]*)"|'([^']*)'|([\w-]++))\s*+(?=[=.\]])""")


def read_text(root: Path, path: str) -> str:
    """A file's text with plain line ends and no byte-order mark."""
    try:
        with open(os.path.join(root, path), "rb") as file:
            content = file.read(_MOST_FILES_BYTES)  # Python sets aside as much as is asked for.
            if len(content) == _MOST_FILES_BYTES:
                content += file.read(MAX_FILE_BYTES)
        if len(content) > MAX_FILE_BYTES:
            message = f"This file is over {MAX_FILE_BYTES // 2**20} MB. Put data in data files."
            raise ProjectError(message, place=Place(path))
        text = content.decode().removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ProjectError(_NOT_UTF8, place=Place(path, line)) from None
    except OSError as error:
        raise ProjectError(f"Cannot read this file: {error.strerror}.", place=Place(path)) from None
    if "\0" in text:
        raise ProjectError(_NOT_UTF8, place=Place(path))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_document(root: Path, path: str) -> Options:
    text = read_text(root, path)
    return _from_toml(text, path) if path.endswith(".toml") else _from_yaml(text, path)


def _from_toml(text: str, path: str) -> Options:
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise ProjectError("This file is nested too deeply.", place=Place(path)) from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        place = Place(path, int(line[1]) if line else text.rstrip().count("\n") + 1)
        reason = str(error).partition(" (at ")[0]
        raise _invalid("TOML", reason, text, place) from None
    keys = [set(map("".join, _TOML_KEY.findall(line))) for line in text.split("\n")]

    def located(table: dict[str, Any], start: int) -> Options:
        # tomllib keeps no positions, so a key is looked for from its table's line on.
        options = Options(Place(path, start + 1))
        for key, value in table.items():
            line = next((i for i in range(start, len(keys)) if key in keys[i]), start)
            value = located(value, line) if isinstance(value, dict) else value
            if isinstance(value, list):
                value = [located(each, line) if isinstance(each, dict) else each for each in value]
            options.put(key, value, Place(path, line + 1))
        return options

    return located(document, 0)


class YamlText(str):
    """A YAML string, with the line on which its text starts."""

    line: int


def _from_yaml(text: str, path: str) -> Options:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # libyaml would overflow its stack on a deep tree.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise _too_large(path)
        node = yaml.compose(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = min(mark.line if mark else 0, text.rstrip().count("\n")) + 1
        reason = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be read")
        raise _invalid("YAML", str(reason), text, Place(path, line)) from None
    value = _YamlValues(path).of(node, 0) if node else None
    if value is not None and not isinstance(value, Options):
        raise ProjectError("This file must hold keys and values.", place=Place(path))
    return value or Options(Place(path))


def _invalid(language: str, reason: str, text: str, place: Place) -> ProjectError:
    """The parser's complaint, and any cause of it that an editor does not show."""
    near = "\n".join(text.split("\n")[max(place.line - 2, 0) : place.line])
    hint = ""
    if "\N{NO-BREAK SPACE}" in near:
        hint = " There is a no-break space here. Replace it with a plain one."
    elif language == "YAML" and re.search(r"^ *\t", near, re.MULTILINE):
        hint = " Indent with spaces, not tabs."
    elif "```" in near:
        hint = " Remove the Markdown fence."
    return ProjectError(f"This is not valid {language}: {reason}.{hint}", place=place)


def _too_large(path: str) -> ProjectError:
    message = f"This file nests over {MAX_NESTING} deep, or holds over {_MAX_YAML_VALUES:,} values."
    return ProjectError(message, place=Place(path))


class _YamlValues:
    """Only true and false are booleans, and dates stay text: `name: no` is a name."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._count = 0

    def of(self, node: Any, depth: int) -> Any:
        self._count += 1
        if depth > MAX_NESTING or self._count > _MAX_YAML_VALUES:  # Aliases can multiply.
            raise _too_large(self._path)
        if node.id == "sequence":
            return [self.of(item, depth + 1) for item in node.value]
        return self._mapping(node, depth) if node.id == "mapping" else self._scalar(node)

    def _mapping(self, node: Any, depth: int) -> Options:
        own, inherited = (Options(Place(self._path, node.start_mark.line + 1)) for _ in range(2))
        for key, item in node.value:
            name, value = str(key.value), self.of(item, depth + 1)
            place = Place(self._path, key.start_mark.line + 1)
            bases = value if isinstance(value, list) else [value]
            if key.tag.endswith(":merge") and all(isinstance(base, Options) for base in bases):
                for base in bases:
                    inherited = base.overlaid(inherited)
            elif name in own:
                raise ProjectError(f'"{name}" is given twice. Keep one.', place=place)
            else:
                own.put(name, value, place)
        return inherited.overlaid(own)

    def _scalar(self, node: Any) -> object:
        kind, spelling = node.tag.rpartition(":")[2], node.value
        if kind == "null":
            return None
        if kind == "bool" and spelling.lower() in ("true", "false"):
            return spelling.lower() == "true"
        if kind == "int" and re.fullmatch(r"[-+]?(0|[1-9][\d_]{0,40})(?<!_)", spelling):
            return int(spelling.replace("_", ""))
        if kind == "float" and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", spelling):
            return Number.of(spelling)
        text = YamlText(spelling)
        text.line = node.start_mark.line + 1 + (node.style in ("|", ">"))
        return text
