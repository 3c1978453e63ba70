"""What a query reads, from DuckDB's own parse tree."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import duckdb
import msgspec

from headrace.core.names import TableName, fold
from headrace.core.sql_text import closing, masked, spans
from headrace.core.volatility import Cause, Volatility
from headrace.engine.connection import Connection
from headrace.engine.errors import QueryError, from_report
from headrace.pipeline.code import FileRead, Query
from headrace.sql import volatility as functions
from headrace.sql.pivots import as_unpivots

Tree = dict[str, Any]

_SERIALIZE = (
    "SELECT json_serialize_sql(unnest(?::JSON::VARCHAR[]), skip_null := true, skip_empty := true)"
)
#: A pattern that starts with plain text is found several times as fast as one with a choice.
_NAMES = (re.compile(r'function_name":"([^"]*)'), re.compile(r'column_names":\["([^"]*)'))
_CALL = re.compile(r'"function_name":("(?:[^"\\]|\\.)*")(?:,"schema":("(?:[^"\\]|\\.)*"))?')
_RANDOM_CALL = re.compile(rf"\b({'|'.join(functions.RANDOM)})\s*\(", re.IGNORECASE)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][{}]|[^][{}",:\s]+')
_UNKNOWN_FILES = {Cause.FILE_TIMES, Cause.COMPUTED_PATH, Cause.URL, Cause.TABLE_FUNCTION}
#: DuckDB allows these as the body of a CTE.
_STATEMENTS = tuple(f"{verb}_QUERY_NODE" for verb in ("INSERT", "UPDATE", "DELETE", "COPY"))
#: The keys of a node whose values `_visit` reads itself.
_READ_APART = ("cte_map", "qualified_name")
_NOT_A_SELECT = "Only a SELECT is allowed here."


@dataclass
class Analysis:
    sql: str
    namespace: str
    #: Each table, with the offset of its first mention.
    reads: dict[TableName, int] = field(default_factory=dict)
    files: list[FileRead] = field(default_factory=list)
    volatility: list[Volatility] = field(default_factory=list)
    dynamic: bool = False
    #: Whether it asks which tables there are, as SHOW TABLES does.
    lists_tables: bool = False

    def note(self, cause: Cause, detail: str = "") -> None:
        self.volatility.append(Volatility(cause, detail))

    @property
    def query(self) -> Query:
        reads = tuple(sorted(self.reads, key=self.reads.__getitem__))
        distinct = tuple(dict.fromkeys(self.volatility))
        return Query(self.sql, self.namespace, reads, tuple(self.files), distinct, self.dynamic)


def analyze(
    connection: Connection,
    sql: str,
    namespace: str,
    is_function: Callable[[TableName], object] | None = None,
    text: str | None = None,
) -> Analysis:
    """Read one SELECT. Anything else, or a syntax error, is a QueryError.

    `text` is its tree or that of its outline, if `parse_trees` has given that already.
    """
    whole, sql = sql, _one_statement(sql)
    analysis = Analysis(sql, namespace)
    parsed, grown = sql, list[int]()
    if not text or (sql != whole and has_error(text)):
        [text] = parse_trees(connection, [sql])
    if has_error(text) and _is_dynamic_pivot(connection, sql):
        analysis.dynamic = True
        parsed, grown = as_unpivots(sql)
        [text] = parse_trees(connection, [parsed])
    tree = decode_tree(text)
    if tree["error"] and tree["error_type"] == "parser":
        raise from_report(tree["error_message"], tree, sql)
    if tree["error"]:
        raise QueryError(_NOT_A_SELECT)
    # Most expressions hold nothing of interest, and reading them would take most of the time.
    names = {name for pattern in _NAMES for name in pattern.findall(text)}
    is_plain = functions.NOTABLE.isdisjoint(map(str.lower, names))
    deep = '"class":"SUBQUERY"' in text or not is_plain
    _TreeWalker(analysis, parsed, grown, is_function).read(tree["statements"][0], deep)
    if is_function:
        _find_calls(analysis, text, is_function)
    if analysis.files and "last_modified" in sql.lower():
        analysis.note(Cause.FILE_TIMES)
    return analysis


def parse_trees(connection: Connection, queries: list[str]) -> list[str]:
    """Each query's tree, or its error, as JSON."""
    return [
        tree for (tree,) in connection.execute(_SERIALIZE, msgspec.json.encode(queries).decode())
    ]


def has_error(tree: str) -> bool:
    return tree.startswith('{"error":true')


def decode_tree(text: str) -> Any:
    """DuckDB allows expressions 1,000 deep, which as JSON is past Python's recursion limit."""
    with suppress(RecursionError):
        return msgspec.json.decode(text)
    stack: list[list[Any]] = [[]]
    for token in _JSON_TOKEN.findall(text):
        if token in ("[", "{"):
            stack.append([])
        elif token in ("]", "}"):
            items = stack.pop()
            stack[-1].append(
                items if token == "]" else dict(zip(items[::2], items[1::2], strict=True))
            )
        else:
            stack[-1].append(msgspec.json.decode(token))
    return stack[0][0]


def knows_its_files(query: Query) -> bool:
    """Whether its columns can depend on no files but those in `files`."""
    return _UNKNOWN_FILES.isdisjoint(each.cause for each in query.volatility)


def _find_calls(analysis: Analysis, tree: str, is_function: Callable[[TableName], object]) -> None:
    for name, schema in dict.fromkeys(_CALL.findall(tree)):
        if called := _own_function(
            analysis, msgspec.json.decode(name), schema and msgspec.json.decode(schema), is_function
        ):
            analysis.reads[called] = max(fold(analysis.sql).find(fold(called.name[:-2])), 0)
            _refuse_random_arguments(analysis.sql, called.name[:-2])


def _refuse_random_arguments(sql: str, name: str) -> None:
    """DuckDB evaluates an argument anew at each of its uses in the function's body."""
    code = masked(sql)
    for call in re.finditer(rf'\b{re.escape(name)}"?\s*\(', sql, re.IGNORECASE):
        start = call.end() - 1
        if code[start] == "(" and (
            drawn := _RANDOM_CALL.search(code, start, closing(code, start) or start)
        ):
            raise QueryError(
                f"{name} would get another {drawn[1]}() each time that it uses its argument. "
                "Select the value in a subquery, and pass that column.",
                sql,
                drawn.start(),
            )


def _own_function(
    analysis: Analysis, name: str, schema: str | None, is_function: Callable[[TableName], object]
) -> TableName | None:
    """`a.f()` is a function in the namespace `a`, or else `f(a)`."""
    spellings = (
        TableName(each, name).as_function() for each in (schema, analysis.namespace) if each
    )
    return next(filter(is_function, spellings), None)


def _one_statement(sql: str) -> str:
    if ";" not in sql and sql.lstrip()[:1].isalpha():
        return sql
    code = masked(sql)
    end = len(code.rstrip("; \t\r\n"))
    if not end:
        raise QueryError("There is no query here. Write a SELECT.")
    if (extra := code.find(";", 0, end)) >= 0:
        raise QueryError(
            "Only one statement is allowed here. Join the parts with WITH.", sql, extra
        )
    return sql[: code.index(";")] if ";" in code else sql


def _is_dynamic_pivot(connection: Connection, sql: str) -> bool:
    with connection.cursor(sql) as cursor:
        return cursor.extract_statements(sql)[0].type == duckdb.StatementType.MULTI


class _TreeWalker:
    def __init__(
        self,
        analysis: Analysis,
        parsed: str,
        grown: list[int],
        is_function: Callable[[TableName], object] | None,
    ) -> None:
        self._is_function = is_function or (lambda _: False)
        self._analysis = analysis
        self._parsed = parsed.encode()
        #: The offsets at which `as_unpivots` made the text longer.
        self._grown = grown

    def read(self, statement: Tree, deep: bool) -> None:
        pending: list[tuple[Any, frozenset[str]]] = [(statement, frozenset())]
        while pending:
            node, ctes = pending.pop()
            first = node[0] if isinstance(node, list) and node else node
            if isinstance(first, dict) and not deep and "class" in first:
                continue  # An expression, or a list of them.
            if isinstance(node, list):
                pending += [(item, ctes) for item in reversed(node)]
            elif isinstance(node, dict):
                pending += reversed(list(self._visit(node, ctes)))

    def _visit(self, node: Tree, ctes: frozenset[str]) -> Iterator[tuple[Any, frozenset[str]]]:
        """Note what a node reads, and give its children with the CTE names that each can see."""
        for cte in node.get("cte_map", {}).get("map", ()):
            yield cte["value"], ctes
            ctes |= {fold(cte["key"])}
        kind = node.get("type")
        if kind == "BASE_TABLE":
            self._table(node["qualified_name"]["path"], node, ctes)
        elif kind == "TABLE_FUNCTION":
            self._table_function(node["function"], node, ctes)
        elif kind == "SHOW_REF" and "query" not in node:
            self._analysis.lists_tables = True
            self._analysis.note(Cause.CATALOG)
        elif kind in _STATEMENTS:
            raise QueryError(_NOT_A_SELECT)
        elif "class" in node:
            self._expression(node)
        if "sample" in node and node["sample"].get("seed", -1) < 0:
            self._analysis.note(Cause.SAMPLE)
        for key, child in node.items():
            if isinstance(child, (dict, list)) and key not in _READ_APART:
                recursive = kind == "RECURSIVE_CTE_NODE" and key == "right"
                yield child, (ctes | {fold(node["cte_name"])} if recursive else ctes)

    def _table(self, path: list[str], node: Tree, ctes: frozenset[str]) -> None:
        *qualifiers, name = path
        if fold(name) in ctes and [fold(each) for each in qualifiers] in ([], ["recurring"]):
            return
        if not qualifiers and not {".", "/"}.isdisjoint(name):
            self._file(name, node)
        elif len(qualifiers) > 1:
            raise self._error(f"{'.'.join(path)} has too many parts. Write namespace.name.", node)
        else:
            table = TableName(qualifiers[0] if qualifiers else self._analysis.namespace, name)
            offset = self._offset(node)
            self._analysis.reads[table] = min(offset, self._analysis.reads.get(table, offset))

    def _table_function(self, call: Tree, node: Tree, ctes: frozenset[str]) -> None:
        name = fold(call.get("function_name", ""))
        is_own = _own_function(self._analysis, name, call.get("schema"), self._is_function)
        if is_own or name in functions.PURE_TABLE_FUNCTIONS:
            return
        first = call["arguments"][0]["expression"] if call.get("arguments") else {}
        items = [first]
        if first.get("function_name") == "list_value":
            items = [argument["expression"] for argument in first.get("arguments", ())]
        texts = [item.get("literal", {}).get("text") for item in items]
        if name in functions.FILE_READERS and all(texts):
            for text, item in zip(texts, items, strict=True):
                self._file(text, item)
        elif name in functions.FILE_READERS:
            self._analysis.note(Cause.COMPUTED_PATH, name)
        elif name in functions.TABLE_READERS and (all(texts) or "column_names" in first):
            for path in [t.split(".") for t in texts] if all(texts) else [first["column_names"]]:
                self._table(path, node, ctes)
        elif name in functions.TABLE_READERS | functions.OPAQUE:
            raise self._error(f"{name}() hides which tables are read. Name them in FROM.", node)
        else:
            self._analysis.lists_tables = True
            self._analysis.note(Cause.TABLE_FUNCTION, name)

    def _file(self, pattern: str, node: Tree) -> None:
        sql, offset = self._analysis.sql, self._offset(node)
        quoted = (span for span in spans(sql[offset:]) if span.kind in ("string", "name"))
        if "://" in pattern or not (span := next(quoted, None)):
            self._analysis.note(Cause.URL, pattern.partition("://")[0])
        else:
            self._analysis.files.append(FileRead(pattern, offset + span.start, offset + span.end))

    def _expression(self, node: Tree) -> None:
        name = fold(node.get("function_name", ""))
        column = fold(".".join(node.get("column_names", ())))
        if name in functions.VOLATILE:
            self._analysis.note(functions.VOLATILE[name], name)
        elif column in functions.CLOCK_KEYWORDS:
            self._analysis.note(Cause.CLOCK, column)
        elif name == "age" and len(node.get("arguments", ())) < 2:
            self._analysis.note(Cause.CLOCK, name)

    def _offset(self, node: Tree) -> int:
        location = node.get("query_location", 0)
        offset = len(self._parsed[:location].decode()) if location <= len(self._parsed) else 0
        return offset - 2 * sum(start + 2 * i < offset for i, start in enumerate(self._grown))

    def _error(self, message: str, node: Tree) -> QueryError:
        return QueryError(message, self._analysis.sql, self._offset(node))
