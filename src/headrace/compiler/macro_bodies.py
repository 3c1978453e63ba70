"""The body of a SQL macro for one call: with its arguments, and with its CTEs renamed."""

import re
from collections.abc import Iterator

from headrace.compiler.ctes import Ctes
from headrace.compiler.macro_arguments import SqlArguments, no_such_parameter
from headrace.core.errors import ProjectError
from headrace.core.names import fold, quote
from headrace.core.sql_text import Edit, SqlText, closing, masked, spliced, split_list
from headrace.project.declarations.macros import SqlMacro

_PARAMETER = re.compile(
    r"""(?P<alias>(?<!\w)(?:\w+|"+)\.)?(?<![\w@])@(?!(?:py|sql)\.)
    (?P<name>[A-Za-z_]\w*)\b(?!\()(?:\.(?P<slot>\w+))?""",
    re.VERBOSE,
)
_USING = re.compile(r"\busing\s*\([^()]*$", re.IGNORECASE)
_INNER_CALL = re.compile(r"@(?:sql\.)?\w+\(")
_MAPPING = re.compile(r"(\w+)\.\w+\s*:=\s*(\([^()]*\)|\w+)")


def with_arguments(macro: SqlMacro, call: SqlArguments) -> SqlText:
    body, code = macro.body, masked(macro.body.text)
    edits = list(_mappings_passed_on(code, call))
    for match in _PARAMETER.finditer(code):
        name, slot = match["name"], match["slot"]
        if name not in call.values:
            raise ProjectError(no_such_parameter(macro, name), place=body.place(match.start()))
        if not slot:
            edits.append((match.start("name") - 1, match.end(), call.values[name]))
            continue
        is_group = any(p.name == name and p.slots.get(slot) for p in macro.parameters)
        if _USING.search(code, 0, match.start()) or (is_group and not match["alias"]):
            prefix = ""
        elif match["alias"]:
            prefix = body.text[match.start() : match.end("alias")]
        else:
            prefix = f"{call.values[name]}."
        columns = call.slots[name].get(slot, [slot])
        edits.append((*match.span(), ", ".join(prefix + column for column in columns)))
    return body.edited(edits)


def _mappings_passed_on(code: str, call: SqlArguments) -> Iterator[Edit]:
    """Where a relation goes on to another macro, that call's mappings may name its slots."""
    done = 0
    for inner in _INNER_CALL.finditer(code):
        end = closing(code, inner.end() - 1) or inner.end()
        passed = re.findall(r"(?:(\w+)\s*:=\s*)?@(\w+)\s*[,)]", code[inner.end() : end + 1])
        for mapping in _MAPPING.finditer(code, max(inner.end(), done), end):
            named = [name for key, name in passed if key == mapping[1]]
            relations = named or [name for key, name in passed if not key]
            slots = {s: c for name in relations for s, c in call.slots.get(name, {}).items()}
            names = split_list(mapping[2].strip("()"))
            columns = ", ".join(column for name in names for column in slots.get(name, [name]))
            yield *mapping.span(2), f"({columns})" if mapping[2].startswith("(") else columns
            done = mapping.end()


def cte_names(sql: SqlText) -> set[str]:
    """The folded names in a list of CTEs."""
    return {fold(cte.name) for cte in _listed(sql)[1].all}


def renamed_ctes(sql: SqlText, result: str) -> str:
    """The last CTE is named `result`, and the others `result__name`.

    No query is edited. Each gets the earlier ones under their old names from a WITH of its own,
    so DuckDB's rules of scope decide what a name means.
    """
    text, ctes = _listed(sql)
    edits, earlier = list[Edit](), dict[str, str]()
    for cte in ctes.all:
        new, body = quote(f"{result}__{cte.name}"), ctes.body(cte)
        name_end = cte.start + len(cte.name) + 2 * (text[cte.start] == '"')
        edits.append((cte.start, name_end, quote(result) if cte is ctes.all[-1] else new))
        used = [f"{quote(a)} AS (FROM {b})" for a, b in earlier.items() if fold(a) in fold(body)]
        if used:
            edits.append((cte.opening + 1, cte.end - 1, f"WITH {', '.join(used)} FROM ({body})"))
        earlier[cte.name] = new
    return spliced(text, edits).removeprefix("WITH ")


def _listed(sql: SqlText) -> tuple[str, Ctes]:
    whole = sql.edited([(0, 0, "WITH ")])
    return whole.text, Ctes(whole, "A macro of CTEs is `WITH name AS (...), ...`, and no more.")
