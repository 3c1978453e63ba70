"""Respelling the few parts of PostgreSQL's SQL that DuckDB lacks or would read differently.

The guard checks the result, so nothing here decides what a client may read.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from headrace.core.names import fold, literal
from headrace.core.sql_text import masked, spliced
from headrace.endpoint.catalog import INFORMATION_SCHEMA, INFORMATION_VIEWS
from headrace.endpoint.errors import SqlError, State
from headrace.endpoint.parameters import TEXT_ARRAY, decoded, typed

_MOST_PARAMETERS = 2**16 - 1
#: Parsing cannot be interrupted, so a longer text could outlast the time limit.
_MOST_CHARACTERS = 1_000_000
_PARAMETER = re.compile(r"(?P<any>\b(?:ANY|ALL)\s*\(\s*(?=\$\d+\s*\)))?(?<![\w$])\$(\d{1,9})", re.I)
_QUALIFIED_TABLE = r'(\b(?:FROM|JOIN)\s++)("++|\w++)\.(?=(?:"++|\w++)\.["\w])'
_OID_TYPE = r"(regclass|regtype|regnamespace)\b"
_STRING = r"(?<!')'++"
_VALUE = rf"({_STRING}|\$\d+)"
#: DuckDB's FLOAT has 4 bytes, and its NUMERIC three decimal places.
_SIZED = {"float": "DOUBLE", "numeric": "DECIMAL(38,9)", "decimal": "DECIMAL(38,9)"}
_UNSIZED = f"({'|'.join(_SIZED)})"
_BRACKET = re.compile(rf"(\b(?:TRY_)?CAST\s*+)?\(|(?:\bAS\s++{_UNSIZED}\s*+)?\)", re.I)

#: Takes a function that gives the text of a match's group, and returns what replaces the match.
_Respell = Callable[[Callable[[int], str]], str]


def _text_array(text: str) -> str:
    values = decoded(unquoted(text).encode(), TEXT_ARRAY, is_binary=False)
    assert isinstance(values, list)
    return ", ".join("NULL" if each is None else literal(str(each)) for each in values)


def _system_name(group: Callable[[int], str]) -> str:
    """Drop the quotes from a name in a system schema, so that the later rules find it."""
    schema, name = unquoted(group(1)), unquoted(group(2))
    is_system = schema in ("pg_catalog", "information_schema") and name.isidentifier()
    return f"{schema}.{name}" if is_system else group(0)


#: In order. Each pattern sees masked SQL, in which a string is a run of quotes.
_RULES: dict[str, _Respell] = {
    r'(?<!")("++)\.("++|\w++)': _system_name,
    r"\bOPERATOR\s*\(\s*pg_catalog\.([^\s)]+)\s*\)": lambda group: group(1),
    r"\bpg_catalog\s*\.\s*": lambda _: "",
    r'\bCOLLATE\s+(default\b|"+)': lambda group: (
        "" if unquoted(group(1)) in ("default", "C", "POSIX") else group(0)
    ),
    rf"\binformation_schema\.({'|'.join(INFORMATION_VIEWS)})\b": lambda group: (
        f"{INFORMATION_SCHEMA}.{group(1)}"
    ),
    r"\binformation_schema\.(?=_pg_|sql_identifier|character_data|cardinal_number)": lambda _: "",
    rf"{_VALUE}\s*::\s*{_OID_TYPE}": lambda group: f"to_{group(2)}({group(1)})",
    rf"\bCAST\s*\(\s*{_VALUE}\s+AS\s+{_OID_TYPE}\s*\)": lambda group: f"to_{group(2)}({group(1)})",
    rf"(?<![\w.:])([\w.]++)::{_OID_TYPE}": lambda group: f"pg_{group(2)}_name({group(1)})",
    r'(::\s*)("{6})(?!")': lambda group: "::VARCHAR" if group(2) == '"char"' else group(0),
    r"(?<![<>!])=\s*ANY\s*\(\s*('+)\s*\)": lambda group: (
        f" IN ({_text_array(group(1)) or 'FROM range(0)'})"
    ),
    rf"({_STRING})(?=\s*::\s*\w+\[\])": lambda group: (
        f"[{_text_array(group(1))}]" if group(1).startswith("'{") else group(1)
    ),
    r"\bpg_get_keywords\(\)": lambda _: "pg_keywords",
    r"\bjson_build_object(?=\s*\()": lambda _: "json_object",
    r"\bcurrent_setting(?=\s*\()": lambda _: "pg_setting",
    r"\bpg_get_viewdef(?=\s*\()": lambda _: "pg_view_sql",
    rf"::\s*{_UNSIZED}\b(?!\s*\()": lambda group: f"::{_SIZED[fold(group(1))]}",
}


def split_statements(sql: str) -> list[str]:
    """The statements that are not empty, without the comments around them."""
    if len(sql) > _MOST_CHARACTERS:
        raise SqlError(
            State.TOO_LARGE,
            f"SQL may have up to {_MOST_CHARACTERS:,} characters. Bind a long list as an array.",
        )
    found = (match for match in re.finditer(r"[^;\s][^;]*", masked(sql)))
    return [sql[match.start() : match.start() + len(match[0].rstrip())] for match in found]


def unquoted(text: str) -> str:
    """The value of a quoted string or name. Any other text stays."""
    if match := re.fullmatch(r"""'((?:[^']|'')*+)'|"((?:[^"]|"")*+)\"""", text):
        return (match[1] or match[2] or "").replace(text[0] * 2, text[0])
    return text


def text_of(written: str, values: Sequence[object]) -> str:
    """The value of a literal or of a parameter such as `$1`."""
    if re.fullmatch(r"\$\d{1,5}", written) and 0 < int(written[1:]) <= len(values):
        return str(values[int(written[1:]) - 1])
    return unquoted(written)


def parameter_types(sql: str, declared: Sequence[int]) -> list[int]:
    """A type for each parameter. One that the client leaves open is 0, unless it is an array."""
    found = list(_PARAMETER.finditer(masked(sql)))
    numbers = [int(match[2]) for match in found]
    if not all(0 < number <= _MOST_PARAMETERS for number in numbers):
        raise SqlError(State.TOO_LARGE, f"Parameters run from $1 to ${_MOST_PARAMETERS}.")
    oids = [*declared, *[0] * (max(numbers, default=0) - len(declared))]
    for match, number in zip(found, numbers, strict=True):
        if match["any"] and not oids[number - 1]:
            oids[number - 1] = TEXT_ARRAY
    return oids


def with_parameters(
    sql: str, oids: Sequence[int], values: Sequence[object]
) -> tuple[str, dict[str, object]]:
    """The SQL with each parameter cast to its type, and the values of those that it uses."""
    edits, used = [], {}
    for match in _PARAMETER.finditer(masked(sql)):
        if not 0 < (number := int(match[2])) <= len(values):
            raise SqlError(State.BAD_QUERY, f"There is no parameter ${number}.")
        edits.append((match.start(2) - 1, match.end(), typed(f"${number}", oids[number - 1])))
        used[str(number)] = values[number - 1]
    return spliced(sql, edits), used


def translated(sql: str, database: str) -> str:
    def without_database(group: Callable[[int], str]) -> str:
        return group(1) if unquoted(group(2)) == database else group(0)

    code = masked(sql)
    for pattern, respell in {_QUALIFIED_TABLE: without_database, **_RULES}.items():
        edits = [
            (*match.span(), respell(partial(_group, sql, match)))
            for match in re.finditer(pattern, code, re.IGNORECASE)
        ]
        if edits:
            code = masked(sql := spliced(sql, edits))
    return spliced(sql, list(_sized_casts(code)))


def _sized_casts(code: str) -> Iterator[tuple[int, int, str]]:
    """Edits for `CAST(x AS float)` and the like. In other brackets, such a word is an alias."""
    in_cast: list[bool] = []
    for match in _BRACKET.finditer(code):
        if match[0].endswith("("):
            in_cast.append(bool(match[1]))
        elif in_cast and in_cast.pop() and match[2]:
            yield *match.span(2), _SIZED[fold(match[2])]


def _group(sql: str, match: re.Match[str], number: int) -> str:
    """A group's text as written, where the match is in the masked SQL."""
    return sql[match.start(number) : match.end(number)]
