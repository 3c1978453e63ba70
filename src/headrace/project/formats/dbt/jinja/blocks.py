"""Finding a file's top-level blocks, such as macros, without parsing what is inside them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from headrace.core.errors import Place, ProjectError

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(
    r"\{#.*?#\}"
    r"|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
    rf"|\{{\{{(?:{_STRING}|[^'\"}}]++|\}}(?!\}}))*+\}}\}}"
    rf"|\{{%[-+]?\s*(?P<tag>\w+)\s*(?P<name>\w*)(?:{_STRING}|[^'\"%]++|%(?!\}}))*+%\}}",
    re.DOTALL,
)


class TemplateBlock(NamedTuple):
    tag: str
    name: str
    place: Place
    opening: str
    body: str
    closing: str


def find_blocks(text: str, path: str, *tags: str) -> Iterator[TemplateBlock]:
    opening, depth, line, counted = None, 0, 1, 0
    for token in _TOKEN.finditer(text):
        if opening is None:
            if token["tag"] in tags:
                opening, depth = token, 1
                line += text.count("\n", counted, token.start())
                counted = token.start()
            continue
        depth += (token["tag"] == opening["tag"]) - (token["tag"] == f"end{opening['tag']}")
        if depth == 0:
            body = text[opening.end() : token.start()]
            place = Place(path, line)
            yield TemplateBlock(opening["tag"], opening["name"], place, opening[0], body, token[0])
            opening = None
    if opening:
        message = f"This block never ends. Add {{% end{opening['tag']} %}}."
        raise ProjectError(message, place=Place(path, line))
