"""The grammar of a hook's call, such as `sql("grant_access", role: "analyst")`."""

import re
from typing import Any

from headrace.core.errors import Place, ProjectError
from headrace.core.sql_text import SqlText
from headrace.project.syntax.blocks import Block
from headrace.project.syntax.options import Options

_OPENING = re.compile(r"\s*(inline_sql|sql|python)\s*\(")
_KEY = re.compile(r"([A-Za-z_]\w*)\s*:")
HOW = 'Write inline_sql("SQL"), sql("name", key: value) or python("name", key: value).'


def read_call(written: object, place: Place) -> tuple[Any, str, Options]:
    """A call's kind, its first argument and its named ones."""
    if not (isinstance(written, str) and (opening := _OPENING.match(written))):
        raise ProjectError(f"This is no hook: {str(written)[:40]}. {HOW}", place=place)
    return opening[1], *_Arguments(SqlText(written, place), opening.end(), opening[1]).all()


class _Arguments(Block):
    def all(self) -> tuple[str, Options]:
        if self._token[:1] not in ("'", '"'):
            raise self._error("text in quotes")
        first, named = self._scalar("text in quotes"), Options(self._opening)
        self._separator(")")
        while self._token != ")":
            if not (key := _KEY.match(self._sql.text, self._start)):
                raise self._error("a name and a colon")
            place, self._end = self._place, key.end()
            self._advance()
            named.put_once(key[1], self._value("argument", 2), place)
            self._separator(")")
        self._advance()
        if self._token:
            raise self._error("the end of the hook")
        return first, named

    def _error(self, wanted: str) -> ProjectError:
        found = f"`{self._token[:40]}`" if self._token else "nothing"
        return ProjectError(f"Expected {wanted}, but found {found}. {HOW}", place=self._opening)
