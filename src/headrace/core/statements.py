"""Splitting a script into statements, and telling from its first words what each one does."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from headrace.core.names import fold, literal
from headrace.core.sql_text import masked, spliced

# These match masked SQL, in which a quoted name is a run of quotes.
_PART = r'(?:"+|[^\W\d][\w$]*)'
_NAME = rf"(?<![\w$]){_PART}(?:\s*\.\s*{_PART})*"
_TARGET = rf"\s*(?P<target>{_NAME})"
_KIND = r"(?P<kind>table|view|schema)\b"
_CREATE = r"create\s+(?P<replace>or\s+replace\s+)?"
_TEMPORARY = r"(?:local\s+)?temp(?:orary)?\s+"
_IF = r"(?P<lenient>\s+if\s+(?:not\s+)?exists\b)?"
_CTES = r"(?:with\b.*?\)\s*)?"
_OF_RESOURCES = (
    r"(?:threads|worker_threads|memory_limit|max_memory|temp_directory|max_temp_directory_size"
    r"|preserve_insertion_order|enable_object_cache|(?:en|dis)able_progress_bar)\b"
)
_SET = r"(?:set|reset|pragma)\s+(?:(?:global|session|local)\s+)?"
#: In masked SQL, the path that ATTACH opens or that COPY writes.
_PATH = re.compile(r"(?:attach\b[^']*|copy\b.*\bto\s*)(?P<path>'+)", re.IGNORECASE | re.DOTALL)


class Effect(Enum):
    #: It changes nothing, as a SELECT.
    READ = auto()
    #: It has no meaning in a run, which is one transaction.
    NOTHING = auto()
    #: A lake has no use for it, which is worth telling the user.
    IGNORED = auto()
    UNSUPPORTED = auto()
    INSERT = auto()
    #: Any other change to a table's rows or columns.
    CHANGE = auto()
    CREATE = auto()
    DROP = auto()
    RENAME = auto()
    #: It makes a macro, a type or a temporary table, which lasts for the run.
    DEFINE = auto()
    #: It may change what later queries give.
    SET = auto()
    INSTALL = auto()
    ATTACH = auto()
    #: It writes files.
    EXPORT = auto()
    OTHER = auto()


#: The first that matches counts.
_PATTERNS = [
    (effect, re.compile(pattern, re.IGNORECASE | re.DOTALL))
    for effect, pattern in (
        (Effect.NOTHING, r"(?:begin|start|commit|end|vacuum|analyze|(?:force\s+)?checkpoint)\b"),
        (Effect.INSTALL, rf"(?:force\s+)?install\b(?:{_TARGET})?"),
        (Effect.IGNORED, r"(?P<kind>grant|revoke|comment)\b"),
        (Effect.IGNORED, rf"(?:{_CREATE}|drop\s+)(?:unique\s+)?(?P<kind>index)\b"),
        (Effect.UNSUPPORTED, r"(?P<kind>rollback|abort|use|prepare|create\s+trigger)\b"),
        (Effect.UNSUPPORTED, rf"(?P<kind>{_SET}(?:schema|search_path))\b"),
        (Effect.UNSUPPORTED, r"(?P<kind>create\s+sequence\s+if\s+not\s+exists)\b"),
        (Effect.UNSUPPORTED, r"(?P<kind>(?:im|ex)port\s+database|copy\s+from\s+database)\b"),
        (Effect.DEFINE, rf"{_CREATE}(?P<temp>{_TEMPORARY})(?P<kind>table|view)\b{_IF}{_TARGET}"),
        (
            Effect.DEFINE,
            rf"{_CREATE}(?P<temp>{_TEMPORARY})?(?P<kind>macro|function|type|sequence)\b"
            rf"{_IF}{_TARGET}",
        ),
        (Effect.CREATE, rf"{_CREATE}{_KIND}{_IF}{_TARGET}"),
        (Effect.DROP, rf"drop\s+{_KIND}{_IF}{_TARGET}\s*(?:(?P<cascade>cascade)|restrict)?\s*\Z"),
        (Effect.UNSUPPORTED, r"(?P<kind>drop)\s+(?:table|view|schema)\b"),
        (Effect.RENAME, rf"alter\s+{_KIND}{_IF}{_TARGET}\s*rename\s+to\s*(?P<new>{_PART})\s*\Z"),
        (Effect.CHANGE, rf"alter\s+(?P<kind>table)\b{_IF}{_TARGET}"),
        (Effect.INSERT, rf"{_CTES}insert\s+into\b(?!.*\bon\s+conflict\b){_TARGET}"),
        (Effect.CHANGE, rf"{_CTES}(?:insert\s+(?:or\s+\w+\s+)?into|merge\s+into)\b{_TARGET}"),
        (Effect.CHANGE, rf"{_CTES}(?:update|delete\s+from|truncate(?:\s+table)?)\b{_TARGET}"),
        (Effect.INSERT, rf"copy\b{_TARGET}\s*(?:\([^()]*\)\s*)?from\b"),
        (Effect.EXPORT, r"copy\b"),
        (Effect.OTHER, rf"{_SET}(?:{_OF_RESOURCES}|variable\b)"),
        (Effect.READ, r"pragma\s+(?:table_info|show\w*|version|database_\w+)\b"),
        (Effect.SET, rf"{_SET}{_TARGET}"),
        (Effect.SET, r"(?P<kind>load)\b"),
        (Effect.ATTACH, rf"attach\b(?:.*?\bas\b{_TARGET})?"),
        (Effect.READ, r"\(|(?:select|with|from|values|table|desc|describe|show|summarize)\b"),
        (Effect.READ, r"(?:pivot|unpivot)\b"),
        (Effect.OTHER, ""),
    )
]

#: Folded parts, such as ("main", "orders").
Name = tuple[str, ...]


class Statement(NamedTuple):
    sql: str
    effect: Effect
    #: Such as "table" or "index". For an unsupported statement, its first words.
    kind: str = ""
    #: The parts of the name that it writes or defines, as they are spelled.
    target: Name = ()
    #: The offset just after that name.
    rest: int = 0
    replaces: bool = False
    #: Whether it has IF EXISTS or IF NOT EXISTS.
    is_lenient: bool = False
    cascades: bool = False
    new_name: str = ""
    is_temporary: bool = False


class Mention(NamedTuple):
    """A dotted name in SQL, which may be a table's, a column's, a function's or a keyword."""

    parts: Name
    start: int
    end: int
    #: Where its second part starts.
    second: int


def statements(script: str) -> Iterator[Statement]:
    code = masked(script)
    for piece in re.finditer(r"[^;\s][^;]*", code):
        yield _statement(script[piece.start() : piece.end()], piece[0])


def mentions(sql: str) -> Iterator[Mention]:
    code = masked(sql)
    for name in re.finditer(_NAME, code):
        parts = list(re.finditer(_PART, name[0]))
        second = name.start() + parts[1].start() if parts[1:] else name.end()
        yield Mention(tuple(map(fold, _parts(sql, code, *name.span()))), *name.span(), second)


def words(sql: str) -> set[str]:
    """The folded parts of all its names."""
    return {part for mention in mentions(sql) for part in mention.parts}


def ignored(kind: str) -> str:
    """What to tell the user of statements whose effect is IGNORED."""
    return f"{kind.upper()} statements do nothing, as a lake has no use for them."


def anchored(sql: str, root: Path) -> str:
    """An ATTACH or a COPY TO with its relative path counted from `root`."""
    if not (found := _PATH.match(masked(sql))):
        return sql
    path = sql[slice(*found.span("path"))][1:-1].replace("''", "'")
    if not path or path.startswith("~") or ":" in path or "=" in path:  # It may be no file.
        return sql
    return spliced(sql, [(*found.span("path"), literal(str(root / path)))])


def _statement(sql: str, code: str) -> Statement:
    effect, match = next((e, m) for e, pattern in _PATTERNS if (m := pattern.match(code)))
    found = match.groupdict()
    return Statement(
        sql,
        effect,
        " ".join((found.get("kind") or "").lower().split()),
        _parts(sql, code, *match.span("target")) if found.get("target") else (),
        match.end(),
        bool(found.get("replace")),
        bool(found.get("lenient")),
        bool(found.get("cascade")),
        _parts(sql, code, *match.span("new"))[0] if found.get("new") else "",
        bool(found.get("temp")),
    )


def _parts(sql: str, code: str, start: int, end: int) -> Name:
    written = (sql[slice(*m.span())] for m in re.compile(_PART).finditer(code, start, end))
    return tuple(p[1:-1].replace('""', '"') if p.startswith('"') else p for p in written)
