"""Options that are a list, or one text with commas."""

import re

from headrace.project.syntax.options import Reader

_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|[^,])+""")
_NAMES = list[str | int]


def read_names(reader: Reader, key: str) -> list[str]:
    if (value := reader.raw(key)) is None:
        return []
    if isinstance(value, str):
        return list_items(value[1:-1] if value[:1] + value[-1:] in ("[]", "()") else value)
    return [str(item) for item in reader.take(key, _NAMES) or ()]


def list_items(text: str) -> list[str]:
    """The items, unquoted. A comma within quotes or brackets does not separate."""
    items = (item.strip() for item in _ITEM.findall(text))
    return [i[1:-1] if len(i) > 1 and i[0] == i[-1] in "'\"" else i for i in items if i]
