"""Variables, constants and macros, replaced by the SQL that they stand for."""

import re
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.env_vars import macro_answer, variables_read
from headrace.core.errors import ModelError, ProjectError, did_you_mean
from headrace.core.names import fold, literal
from headrace.core.secrets.masking import Mask, in_all_text
from headrace.core.sql_text import Edit, SqlText, closing, masked, spans, spliced, split_list
from headrace.pipeline.code import Script
from headrace.pipeline.env_vars import escaped, opening_quote
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.placeholders import PLACEHOLDER
from headrace.project.declarations.constants import Constant
from headrace.project.declarations.macros import SqlMacro
from headrace.project.project import Project
from headrace.workers.macros import call_at_compile_time
from headrace.workers.pool import WorkerPool

MAX_DEPTH = 32
MAX_CHARACTERS = 16 * 2**20

_VARIABLE = re.compile(r"(?<!@)@@(@?[A-Za-z_]\w*(?:(?<=ENV):\w+|(?<=CTX):[\w.]+)?)")
_CALL = re.compile(r"(?<![\w@])@(?:(?P<kind>py|sql)\.)?(?P<name>[A-Za-z_]\w*)\(")
_PYTHON_TOKEN = re.compile(
    r'''""".*?"""|\'\'\'.*?\'\'\'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[()\[\]{}@]''', re.DOTALL
)
_NO_CTE = re.compile(r",|(select|from|values|pivot|unpivot)\b|[();]|$", re.IGNORECASE)
_NAMED_VALUE = re.compile(r"""(?P<call>\s*(["'])(?P<name>\w+)\2\s*\))(?:\.(?P<member>\w+))?""")

#: For a test, the SQL that stands in for every call of a macro, by its folded name.
Mocks = Mapping[str, str]


class MacroExpander:
    def __init__(self, project: Project, pool: WorkerPool, tracker: ReadTracker) -> None:
        self._project, self._config, self._pool = project, project.config, pool
        self._tracker = tracker
        self._answers: dict[str, str] = {}
        self._lock = threading.Lock()

    def rendered(self, sql: SqlText, mocks: Mocks, depth: int = 0) -> SqlText:
        """Expand variables and macros. Errors in a macro's SQL point to the line of its call."""
        if "@" not in sql.text:
            return sql
        sql = self._with_variables(sql)
        return sql.edited(self._calls(sql, mocks, depth))

    def _with_variables(self, sql: SqlText) -> SqlText:
        edits: list[Edit] = []
        for kind, start, end in spans(sql.text):
            for match in () if kind == "comment" else _VARIABLE.finditer(sql.text, start, end):
                try:
                    quote = "" if kind == "code" else opening_quote(sql.text, start)
                    text = escaped(self._config.variables.text(match[1]), quote)
                except ProjectError as error:
                    raise ProjectError(*error.at(sql.place(match.start()))) from None
                edits.append((*match.span(), text))
        return sql.edited(edits)

    def _calls(self, sql: SqlText, mocks: Mocks, depth: int) -> list[Edit]:
        edits: list[Edit] = []
        position = size = 0
        while match := _next_call(sql.text, position):
            try:
                edit = self._expanded(sql, match, mocks, depth)
                if (size := size + len(edit[2] if edit else "")) > MAX_CHARACTERS:
                    raise ProjectError(
                        f"The macros here make over {MAX_CHARACTERS // 2**20} MB of SQL."
                    )
            except ProjectError as error:
                raise ProjectError(*error.at(sql.place(match.start()))) from None
            edits += [edit] if edit else []
            position = edit[1] if edit else match.end()
        return edits

    def _expanded(
        self, sql: SqlText, match: re.Match[str], mocks: Mocks, depth: int
    ) -> Edit | None:
        if depth > MAX_DEPTH:
            raise ProjectError(
                f"Macros call each other over {MAX_DEPTH} deep. Does one call itself?"
            )
        if named := self._named_value(sql, match):
            return match.start(), named[1], named[0].sql
        if not (macro := self._find(match, sql.start.path)):
            return None
        mocked = mocks.get(fold(match["name"]))
        if isinstance(macro, Script):
            arguments, end = self._python_arguments(sql, match, mocks, depth)
            text = self._ask(macro, arguments, sql.start.path) if mocked is None else mocked
            return match.start(), end, text
        opening = match.end() - 1
        if (length := closing(masked(sql.text[opening:]), 0)) is None:
            raise ProjectError(f"The call of {match[0][:-1]} is never closed.")
        end = opening + length + 1
        written = SqlText(sql.text[opening + 1 : end - 1], sql.place(opening))
        given = split_list(self.rendered(written, mocks, depth + 1).text)
        text = self._filled(macro, given, mocks, depth) if mocked is None else mocked
        if macro.form == "with":
            text = _with_commas(text, sql.text[: match.start()], sql.text[end:])
        return match.start(), end, text

    def _find(self, match: re.Match[str], path: str) -> Script | SqlMacro | None:
        macros, kind, name = self._project.macros, match["kind"], match["name"]
        for each in [kind] if kind else ["py", "sql"]:
            if macro := macros.find(f"{each}.{name}", path):
                return macro
        if fold(name) in self._project.unreadable:
            raise ProjectError()  # Its file has been reported.
        hint = did_you_mean(name, {each.partition(".")[2] for each in macros.names()} - {name})
        if kind or hint or self._config.strict_macros:
            raise ProjectError(
                f'There is no macro "{match[0][1:-1]}".{hint or " Define it under macros/."}'
            )
        return None  # In DuckDB, @ also takes an absolute value.

    def _python_arguments(
        self, sql: SqlText, call_: re.Match[str], mocks: Mocks, depth: int
    ) -> tuple[str, int]:
        """A call's brackets as Python, with inner calls as strings, and where they end."""
        start = position = call_.end() - 1
        nesting, inner = 0, list[Edit]()
        while token := _PYTHON_TOKEN.search(sql.text, position):
            position = token.end()
            nested = _CALL.match(sql.text, token.start())
            if nested and (named := self._named_value(sql, nested)):
                inner.append((nested.start() - start, named[1] - start, named[0].python))
                position = named[1]
            elif nested and (edit := self._expanded(sql, nested, mocks, depth + 1)):
                inner.append((edit[0] - start, edit[1] - start, repr(edit[2])))
                position = edit[1]
            nesting += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
            if not nesting:
                return spliced(sql.text[start:position], inner), position
        raise ProjectError(f"The call of {call_[0][:-1]} is never closed.")

    def _ask(self, macro: Script, arguments: str, path: str) -> str:
        """Calls with the same arguments, constants and enums are answered once."""
        variables, values = self._config.variables, self._project.values.for_macro(path)
        key = digest(macro.place, macro.function, arguments, values)
        with self._lock:
            if key not in self._answers:
                given = PLACEHOLDER.findall(f"{arguments} {variables.values}")
                read = partial(variables_read, macro, self._pool.observations)
                sql = macro_answer(partial(self._call, macro, values), arguments, given, read)
                for name in PLACEHOLDER.findall(sql):
                    variables.text(f"ENV:{name}")
                self._answers[key] = sql
        text = self._answers[key]
        return f"{text}\n" if "--" in text else text

    def _call(self, macro: Script, values: dict[str, Any], arguments: str, spell: Mask) -> str:
        from headrace.compiler.macro_arguments import python_request

        config, request = self._config, python_request(macro.function, arguments)
        request["context"] = {
            "adapter_name": "duckdb",
            "target_name": config.target,
            "vars": config.variables.values,
            "sql_analysis_enabled": config.sql_analysis,
            **values,
        }
        request = in_all_text(spell, request)
        try:
            return str(call_at_compile_time(self._pool, config.root, macro, request, self._tracker))
        except ModelError as error:
            raise ProjectError(f"Macro {macro.function} failed: {error}") from error

    def _filled(self, macro: SqlMacro, given: list[str], mocks: Mocks, depth: int) -> str:
        from headrace.compiler.macro_arguments import sql_arguments
        from headrace.compiler.macro_bodies import cte_names, renamed_ctes, with_arguments

        def expanded(sql: SqlText) -> SqlText:
            return self.rendered(sql, mocks, depth + 1)

        def default(text: str) -> str:
            return expanded(SqlText(text, macro.body.start)).text

        call = sql_arguments(macro, given, default, self._config.collection_rendering)
        self._check_members(macro, call.values)
        body = expanded(with_arguments(macro, call))
        if call.cte:
            # A relation that is named like one of the macro's CTEs goes by another name within.
            own = cte_names(body)
            hidden = {k: v for k, v in call.values.items() if fold(v.strip('"')) in own}
            aliases = {
                p.name: f"{call.cte}__{p.name}__given"
                for p in macro.parameters
                if p.kind == "relation" and p.name in hidden
            }
            body = expanded(with_arguments(macro, call._replace(values=call.values | aliases)))
            lead = "".join(f"{alias} AS (FROM {hidden[key]}), " for key, alias in aliases.items())
            return lead + renamed_ctes(body, call.cte).strip()
        text = body.text.strip()
        if macro.form != "expression":
            return text
        return f"CAST(({text}) AS {macro.returns})" if macro.returns else f"({text})"

    def _check_members(self, macro: SqlMacro, values: dict[str, str]) -> None:
        for each in macro.parameters:
            if each.enum:
                members = self._project.values.enums.get(each.enum, macro.body.start.path)
                allowed = {literal(value).strip("()") for value in members.values()}
                if values[each.name].strip("()") not in allowed:
                    message = f'"{each.name}" of macro {macro.name} takes a member of {each.enum}.'
                    raise ProjectError(message)

    def _named_value(self, sql: SqlText, call: re.Match[str]) -> tuple[Constant, int] | None:
        """The value of a `@const(...)` or an `@enum(...).MEMBER`, and where that ends."""
        kind, values, path = call["name"], self._project.values, sql.start.path
        if call["kind"] or kind not in ("const", "enum"):
            return None
        if any(self._project.macros.find(f"{each}.{kind}", path) for each in ("py", "sql")):
            return None
        if not (named := _NAMED_VALUE.match(sql.text, call.end())):
            raise ProjectError(f'Write one quoted name, as in @{kind}("name").')
        if kind == "const":
            return values.constants.get(named["name"], path), named.end("call")
        return values.member(named["name"], named["member"], path), named.end()


def _next_call(text: str, position: int) -> re.Match[str] | None:
    code = (span for span in spans(text, position) if span.kind == "code")
    return next(filter(None, (_CALL.search(text, span.start, span.end) for span in code)), None)


def _with_commas(ctes: str, before: str, after: str) -> str:
    """The commas around the call of a macro that gives CTEs are optional."""
    before, after = masked(before).rstrip(), masked(after).lstrip()
    lead = ", " if before.endswith(")") and not _ends_in_call(before) else ""
    return lead + ctes + ("" if _NO_CTE.match(after) else ",")


def _ends_in_call(code: str) -> bool:
    """Whether masked SQL ends with a macro's call, which has then written the comma after it."""
    return any(closing(code, match.end() - 1) == len(code) - 1 for match in _CALL.finditer(code))
