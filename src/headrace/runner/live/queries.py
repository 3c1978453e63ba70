"""Compiling a query within the run, where it may use what statements have made."""

import re

from msgspec import Struct, field
from msgspec.structs import replace

from headrace.compiler.env_vars import with_uses
from headrace.core.errors import ProjectError
from headrace.core.names import RESERVED_NAMESPACES
from headrace.core.sql_text import SqlText, masked, spliced
from headrace.core.statements import mentions, words
from headrace.core.volatility import Cause, Volatility
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.env_vars import filled
from headrace.runner.live.catalog import LISTINGS
from headrace.sql import volatility as functions
from headrace.sql.references import analyze

_UNREPEATABLE = {
    *(*functions.VOLATILE, *functions.CLOCK_KEYWORDS, *functions.FILE_READERS),
    *(*functions.OPAQUE, "age", "sample", "tablesample"),
}
_FILE_AS_TABLE = re.compile(r"\b(?:from|join)\s*'", re.IGNORECASE)


class SessionNames(Struct):
    """The folded names of what statements have made that lasts only for the run."""

    tables: set[str] = field(default_factory=set)
    databases: set[str] = field(default_factory=set)
    #: Macros, types and sequences.
    others: set[str] = field(default_factory=set)

    def used_in(self, sql: str) -> list[str]:
        own = self.tables | self.databases | self.others
        return sorted((own | {LISTINGS}) & words(sql)) if own or LISTINGS in sql else []


def compiled(session: Session, text: SqlText, namespace: str, names: SessionNames) -> SqlCode:
    """Its `reads` are only the lake's tables."""
    text, uses = filled(text)
    # Names outside the lake are hidden from the analysis, which would look for them there.
    outside = {*names.databases, *RESERVED_NAMESPACES, LISTINGS}
    foreign = [
        m for m in mentions(text.text) if m.parts[0] in (outside if m.parts[1:] else names.tables)
    ]
    hidden = [(each.start, each.end, "_" * (each.end - each.start)) for each in foreign]
    try:
        analysis = analyze(session, spliced(text.text, hidden), namespace)
    except QueryError as error:
        raise ProjectError(error.problem(text)) from error
    analysis.sql = text.text[: len(analysis.sql)]
    for table, offset in list(analysis.reads.items()):
        if read := next((each for each in foreign if each.start == offset), None):
            del analysis.reads[table]
            analysis.note(Cause.STATEMENT_STATE, _spoken(read.parts[0]))
    query = analysis.query
    offsets = tuple(analysis.reads[table] for table in query.reads)
    code = SqlCode(text, environment=uses)
    query = with_uses(query, code, offsets)
    reads = dict(zip(query.reads, map(text.place, offsets), strict=True))
    return with_session(
        replace(code, query=query, reads=reads, environment=query.environment), names
    )


def with_session(code: SqlCode, names: SessionNames) -> SqlCode:
    """A query that uses what statements made is never reused: no fingerprint covers that."""
    used = [Volatility(Cause.STATEMENT_STATE, _spoken(n)) for n in names.used_in(code.compiled.sql)]
    return with_volatility(code, used)


def with_volatility(code: SqlCode, causes: list[Volatility]) -> SqlCode:
    volatility = tuple(dict.fromkeys((*code.compiled.volatility, *causes)))
    return replace(code, query=replace(code.compiled, volatility=volatility)) if causes else code


def _spoken(name: str) -> str:
    return "information_schema" if name == LISTINGS else name


def needs_session(query: Query) -> bool:
    """Whether it cannot be read once the run is over."""
    return any(each.cause is Cause.STATEMENT_STATE for each in query.volatility) or (
        "getvariable" in words(query.sql)
    )


def is_repeatable(sql: str) -> bool:
    """Whether a statement that only reads would give the same rows on the same commit."""
    return _UNREPEATABLE.isdisjoint(words(sql)) and not _FILE_AS_TABLE.search(masked(sql))
