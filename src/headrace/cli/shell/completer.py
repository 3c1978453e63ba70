"""Completing commands, keywords, and the names in the lake and the project."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from headrace.cli.shell.interpreter import COMMANDS, Interpreter
from headrace.core.errors import HeadraceError
from headrace.core.names import fold, quote
from headrace.core.statements import mentions

_WORD = re.compile(r"[\w.@]*\Z")
_BEFORE_TABLE = re.compile(r"(?:\b(?:from|join|describe|summarize)|^\s*\.schema)\s+\Z", re.I)
_BEFORE_MODEL = re.compile(r"""(?:\b_{0,2}ref\(\s*['"]|^\s*\.show\s+)\Z""")
_BEFORE_REF = re.compile(r"\s*\.ref\s+\Z")
_KEYWORDS = "SELECT upper(keyword_name) FROM duckdb_keywords()"
_FUNCTIONS = (
    "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_name ~ '[a-z]\\w+'"
)


class SqlCompleter(Completer):
    """Names are looked up at the first Tab that needs them. A failure only leaves them out."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._shell, self._client = interpreter, interpreter.client
        self._known: dict[str, list[str]] = {}

    def forget(self) -> None:
        """The ref, the lake or the project may have changed."""
        self._known = {
            key: self._known[key] for key in self._known.keys() & {_KEYWORDS, _FUNCTIONS}
        }

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        word = next(_WORD.finditer(typed))[0]
        before = typed.removesuffix(word)
        if not before.strip() and word.startswith("."):
            names: Iterable[str] = COMMANDS
        elif _BEFORE_REF.match(before):
            names = self._once("refs", self._refs)
        elif _BEFORE_MODEL.search(before):
            names = self._once("models", self._models)
        elif word.startswith("@"):
            names = self._once("macros", lambda: self._client.get_query_names().macros)
        elif _BEFORE_TABLE.search(before):
            names = self._once("tables", self._tables)
        elif "." in word:
            names, word = self._columns(document.text), word.rpartition(".")[2]
        else:
            names = (*self._columns(document.text), *self._sql(_KEYWORDS), *self._sql(_FUNCTIONS))
        for name in dict.fromkeys(names):
            if fold(name).startswith(fold(word)):
                yield Completion(name, -len(word))

    def _once(self, key: str, find: Callable[[], Iterable[str]]) -> list[str]:
        if key not in self._known:
            found: list[str] = []
            with suppress(HeadraceError):
                found.extend(find())
            self._known[key] = found
        return self._known[key]

    def _refs(self) -> Iterator[str]:
        return (each.name for each in (*self._client.get_branches(), *self._client.get_tags()))

    def _models(self) -> Iterable[str]:
        return self._client.get_query_names().models

    def _tables(self) -> Iterator[str]:
        names = self._client.get_query_names()
        yield from names.unstored
        for table in self._client.get_tables(self._shell.ref):
            yield from [table.name] if fold(table.namespace) == fold(names.namespace) else []
            yield table.fqn

    def _columns(self, sql: str) -> Iterator[str]:
        """Those of the tables that the statement names."""
        named = {fold(".".join(each.parts)) for each in mentions(sql)}
        for table in self._once("tables", self._tables):
            if fold(table) in named:
                yield from self._once(f"columns of {table}", partial(self._columns_of, table))

    def _columns_of(self, table: str) -> Iterator[str]:
        for column in self._client.get_table(table, ref=self._shell.ref).columns:
            yield column.name if column.name.isidentifier() else quote(column.name)

    def _sql(self, query: str) -> list[str]:
        return self._once(
            query, lambda: sorted(str(word) for (word,) in self._client.query_to_text(query).rows)
        )
