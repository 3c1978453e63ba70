"""Have DuckDB parse each piece of SQL, to learn which tables and files it reads."""

from contextlib import suppress

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.env_vars import with_uses
from headrace.compiler.fragments import rewritten
from headrace.compiler.query_cache import ParsedQuery
from headrace.core.names import TableName, fold
from headrace.core.sql_text import masked
from headrace.engine.errors import QueryError
from headrace.engine.rows import subquery
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.sql.references import analyze, has_error, knows_its_files, parse_trees

_MANY_QUERIES = 200


class BrokenOutline(Exception):
    """A query that was read by its outline has a syntax error, so later passes were misled."""


def parse(graph: Graph, context: CompileContext) -> Graph:
    _parse_ahead(graph, context)
    graph = rewritten(
        graph, lambda code, subject: analyzed(code, subject, context, by_outline=True)
    )
    return replace(graph, nodes={table: _with_routine(node) for table, node in graph.nodes.items()})


def analyzed(
    code: SqlCode, subject: TableName | None, context: CompileContext, by_outline: bool = False
) -> SqlCode | None:
    """A query, or a predicate on `subject`, with what it reads. None if it is broken."""
    try:
        return _predicate(code, subject, context) if subject else _query(code, context, by_outline)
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
    new = [text for text in texts if context.query_key(text) not in context.query_cache.old.parsed]
    if len(new) >= _MANY_QUERIES:  # The compiler's own threads will keep every core busy.
        context.session.tune(threads=1, async_threads=0)
        if context.may_outline:
            new = _outline_models(graph, new, context)
    _parse_whole(new, context)


def _outline_models(graph: Graph, new: list[str], context: CompileContext) -> list[str]:
    """Read only the outlines of models, as binding will parse them whole. Gives the other texts."""
    from headrace.sql.outlines import outline

    functions = {fold(each.name).removesuffix("()") for each in context.functions}
    codes = (n.code for n in graph.nodes.values() if n.kind == "model" and n.sql_analysis)
    models = {code.text.text for code in codes if isinstance(code, SqlCode)}

    def parse_outlines(batch: list[str]) -> list[tuple[str, ParsedQuery]]:
        return _parse_batch(batch, [outline(text, functions) for text in batch], context)

    context.outlined.update(context.batches.map(parse_outlines, [t for t in new if t in models]))
    return [text for text in new if text not in models]


def confirm_outlines(graph: Graph, context: CompileContext) -> Graph:
    """Parse the outlined queries that have not been bound. Raises BrokenOutline if one fails."""
    codes = (graph.nodes[table].code for table in graph.bound) if context.outlined else ()
    bound = {code.text.text for code in codes if isinstance(code, SqlCode)}
    _keep({text: each for text, each in context.outlined.items() if text in bound}, context)
    others = [text for text in context.outlined if text not in bound]
    if _parse_whole(others, context) < len(others):
        raise BrokenOutline
    return graph


def _parse_whole(texts: list[str], context: CompileContext) -> int:
    """Gives how many of them are sound."""
    parsed = context.batches.map(lambda batch: _parse_batch(batch, batch, context), texts)
    _keep(dict(parsed), context)
    return len(parsed)


def _keep(parsed: dict[str, ParsedQuery], context: CompileContext) -> None:
    context.query_cache.new.parsed |= {context.query_key(t): each for t, each in parsed.items()}


def _parse_batch(
    texts: list[str], as_parsed: list[str], context: CompileContext
) -> list[tuple[str, ParsedQuery]]:
    """Broken ones are left out, and reported when they are parsed alone."""
    parsed = []
    for text, tree in zip(texts, parse_trees(context.session, as_parsed), strict=True):
        if not has_error(tree):
            with suppress(QueryError):
                parsed.append((text, _parsed(text, context, tree)))
    return parsed


def _parsed(text: str, context: CompileContext, tree: str | None = None) -> ParsedQuery:
    is_function = context.functions.__contains__ if context.functions else None
    analysis = analyze(context.session, text, context.config.namespace, is_function, tree)
    query = analysis.query
    offsets = tuple(analysis.reads[table] for table in query.reads)
    return ParsedQuery(replace(query, sql=""), len(query.sql), offsets)


def _query(code: SqlCode, context: CompileContext, by_outline: bool) -> SqlCode:
    text, query_cache = code.text, context.query_cache
    key = context.query_key(text.text)
    if not (parsed := context.outlined.get(text.text) if by_outline else None):
        known = query_cache.new.parsed.get(key) or query_cache.old.parsed.get(key)
        parsed = query_cache.new.parsed[key] = known or _parsed(text.text, context)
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
