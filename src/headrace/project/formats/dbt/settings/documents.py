"""YAML as dbt reads it, by version 1.1: `yes` is true, and a repeated key's last value wins."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from headrace.core.errors import Place, ProjectError
from headrace.project.syntax.documents import MAX_NESTING, read_text

_MAX_VALUES = 5_000_000


class YamlMapping(dict[Any, Any]):
    """A mapping that knows where it starts."""

    place: Place

    @classmethod
    def at(cls, place: Place, values: Any = ()) -> "YamlMapping":
        entry = cls(values)
        entry.place = place
        return entry

    def section(self, key: str) -> "YamlMapping":
        value = self.get(key) or {}
        if not isinstance(value, dict):
            raise ProjectError(f'"{key}" must hold keys and values.', place=self.place)
        return value if isinstance(value, YamlMapping) else YamlMapping.at(self.place, value)

    def entries(self, key: str, required: str | None = "name") -> list["YamlMapping"]:
        """The mappings that are listed under a key."""
        items = self.get(key) or []
        if not isinstance(items, list) or not all(isinstance(each, YamlMapping) for each in items):
            raise ProjectError(f'"{key}" must be a list of keys and values.', place=self.place)
        for item in items:
            if required and item.get(required) is None:
                raise ProjectError(f'This entry of "{key}" needs a "{required}".', place=item.place)
        return items


class _Loader(yaml.CSafeLoader):
    path: str

    def construct_entry(self, node: yaml.MappingNode) -> Iterator[YamlMapping]:
        yield (entry := YamlMapping.at(Place(self.path, node.start_mark.line + 1)))
        entry.update(self.construct_mapping(node))


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_entry)


def read_yaml(root: Path, path: str) -> YamlMapping:
    return parse_yaml(read_text(root, path), path)


def parse_yaml(text: str, path: str) -> YamlMapping:
    loader = _Loader(text)
    loader.path = path
    try:
        _check_size(text, path)
        document = loader.get_single_data() or YamlMapping.at(Place(path))
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        message = f"This is not valid YAML: {getattr(error, 'problem', error)}."
        raise ProjectError(message, place=Place(path, mark.line + 1 if mark else 1)) from None
    if not isinstance(document, YamlMapping):
        raise ProjectError("This file must hold keys and values.", place=Place(path))
    return document


def as_list(value: Any) -> list[Any]:
    """For the many options that take one value or several."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _check_size(text: str, path: str) -> None:
    """libyaml would overflow its stack on a deep tree, and aliases multiply what they name."""
    count = 0
    sizes: dict[str | None, int] = {}
    starts: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, count))
            sizes[event.anchor] = _MAX_VALUES  # Until it ends, an alias of it is endless.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = starts.pop()
            sizes[anchor] = count - start
        if len(starts) > MAX_NESTING or count > _MAX_VALUES:
            message = f"This file nests over {MAX_NESTING} deep or has over {_MAX_VALUES:,} values."
            raise ProjectError(message, place=Place(path))
