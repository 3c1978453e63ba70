"""Have DuckDB parse each piece of SQL, to learn which tables and files it reads."""

from contextlib import suppress

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.env_vars import with_uses
from headrace.compiler.fragments import rewritten
from headrace.compiler.query_cache import ParsedQuery
from headrace.core.names import TableName
from headrace.core.sql_text import masked
from headrace.engine.errors import QueryError
from headrace.engine.rows import subquery
from headrace.pipeline.code import SqlCode
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.sql.references import analyze, knows_its_files, parse_trees

_MANY_QUERIES = 200


def parse(graph: Graph, context: CompileContext) -> Graph:
    _parse_ahead(graph, context)
    graph = rewritten(graph, lambda code, subject: analyzed(code, subject, context))
    return replace(graph, nodes={table: _with_routine(node) for table, node in graph.nodes.items()})


def analyzed(code: SqlCode, subject: TableName | None, context: CompileContext) -> SqlCode | None:
    """A query, or a predicate on `subject`, with what it reads. None if it is broken."""
    try:
        return _predicate(code, subject, context) if subject else _query(code, context)
    except QueryError as error:
        context.problems.append(error.problem(code.text))
        return None


def _with_routine(node: Node) -> Node:
    if not node.routine or not isinstance(node.code, SqlCode):
        return node
    return replace(
        node, code=replace(node.code, query=replace(node.code.compiled, routine=node.routine))
    )


def _parse_ahead(graph: Graph, context: CompileContext) -> None:
    """Have DuckDB parse the new queries many at a time, which takes half as long."""
    codes = (getattr(reader, "code", None) for reader in graph.readers)
    texts = (code.text.text for code in codes if isinstance(code, SqlCode))
    new = [text for text in texts if _key(text, context) not in context.query_cache.old.parsed]
    if len(new) >= _MANY_QUERIES:  # The compiler's own threads will keep every core busy.
        context.session.tune(threads=1, async_threads=0)

    def parse_batch(batch: list[str]) -> list[tuple[str, ParsedQuery]]:
        parsed = []
        for text, tree in zip(batch, parse_trees(context.session, batch), strict=True):
            with suppress(QueryError):  # Reported later, when the query is parsed alone.
                parsed.append((_key(text, context), _parsed(text, context, tree)))
        return parsed

    context.query_cache.new.parsed.update(context.in_batches(parse_batch, new))


def _key(text: str, context: CompileContext) -> str:
    return digest(text, context.settings_digest)


def _parsed(text: str, context: CompileContext, tree: str | None = None) -> ParsedQuery:
    is_function = context.functions.__contains__ if context.functions else None
    analysis = analyze(context.session, text, context.config.namespace, is_function, tree)
    query = analysis.query
    offsets = tuple(analysis.reads[table] for table in query.reads)
    return ParsedQuery(replace(query, sql=""), len(query.sql), offsets)


def _query(code: SqlCode, context: CompileContext) -> SqlCode:
    text, query_cache = code.text, context.query_cache
    key = _key(text.text, context)
    parsed = (
        query_cache.new.parsed.get(key)
        or query_cache.old.parsed.get(key)
        or _parsed(text.text, context)
    )
    query_cache.new.parsed[key] = parsed
    query = replace(parsed.query, sql=text.text[: parsed.length])
    if code.environment:
        query = with_uses(query, code, parsed.offsets)
        code = replace(code, environment=query.environment)
    root, tracker = context.config.root, context.tracker
    # DuckDB may find files where a glob finds none, as for `file:/a.csv` or `a[1].csv`.
    if not knows_its_files(query) or not all(tracker.matches(root, f.pattern) for f in query.files):
        tracker.is_volatile = True
    reads = dict(zip(query.reads, map(text.place, parsed.offsets), strict=True))
    return replace(code, query=query, reads=reads)


def _predicate(code: SqlCode, subject: TableName, context: CompileContext) -> SqlCode:
    """A filter, as the query for the rows of `subject` that pass it."""
    text, depth = code.text.text, 0
    bare = masked(text)
    for character in bare:
        depth += (character == "(") - (character == ")")
        if depth < 0 or character == ";":
            break
    if depth or ";" in bare or not bare.strip() or bare.split()[0].lower() in ("select", "where"):
        raise QueryError("A filter must be one predicate, such as `amount > 0 AND paid`.")
    sql = f"FROM {subject.sql} WHERE {subquery(text)}"
    try:
        analysis = analyze(context.session, sql, context.config.namespace)
    except QueryError as error:
        raise QueryError(f"A filter must be one predicate: {error}") from error
    if set(analysis.reads) != {subject} or analysis.files:
        raise QueryError("A filter cannot read other tables or files. Join them in a SQL model.")
    return replace(code, query=analysis.query)
