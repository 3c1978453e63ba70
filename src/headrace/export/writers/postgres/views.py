"""PostgreSQL changes no column that a view reads, so such views are dropped and made again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import psycopg

from headrace.export.writer import breaks_view
from headrace.lake.catalog.postgres.connections import cause_of

Database = psycopg.Connection[tuple[Any, ...]]

#: The views that read some columns, directly or through others. Each follows those that it reads.
_READERS = """
WITH RECURSIVE reads AS (
    SELECT ev_class AS reader, refobjid AS source, refobjsubid AS number
    FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
        AND ev_class <> refobjid AND ev_type = '1'
), readers AS (
    SELECT reader, 1 AS depth FROM reads
    JOIN pg_attribute ON (attrelid, attnum) = (source, number)
    JOIN unnest(%s::regclass[], %s::name[]) AS changed (t, c) ON (t, c) = (attrelid, attname)
    UNION
    SELECT reads.reader, depth + 1 FROM readers JOIN reads ON source = readers.reader
    WHERE depth < 100
)
SELECT reader, reader::regclass::text,
    CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END
FROM readers JOIN pg_class ON pg_class.oid = reader GROUP BY reader, relkind ORDER BY max(depth)
"""
_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
#: The statements that make a view as it is. `%%` is psycopg's spelling of `format`'s `%`.
_DEFINITION = f"""
WITH
v AS (SELECT *, oid::regclass AS name, %(kind)s::text AS kind FROM pg_class WHERE oid = %(id)s),
columns AS (SELECT attname, attnum, attacl FROM pg_attribute WHERE attrelid = %(id)s AND attnum > 0)
SELECT statement FROM (
    SELECT 1, format('CREATE %%s %%s %%s AS %%s %%s', kind, name,
        'WITH (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(oid), ';'),
        CASE WHEN NOT relispopulated THEN 'WITH NO DATA' END) FROM v
    UNION ALL SELECT 2, format('ALTER %%s %%s OWNER TO %%s', kind, name, relowner::regrole) FROM v
    UNION ALL SELECT 3, format('GRANT %%s %%s ON %%s TO %%s %%s', privilege_type, part, name,
        {_GRANTEE}, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM v, LATERAL (
        SELECT '', coalesce(relacl, acldefault('r', relowner))
        UNION ALL SELECT format('(%%I)', attname), attacl FROM columns
    ) AS lists (part, list), aclexplode(list)
    UNION ALL SELECT 4, format('COMMENT ON %%s %%s IS %%L', kind, name,
        obj_description(oid, 'pg_class')) FROM v
    UNION ALL SELECT 4, format('COMMENT ON COLUMN %%s.%%I IS %%L', name, attname,
        col_description(oid, attnum)) FROM v, columns WHERE col_description(oid, attnum) <> ''
    UNION ALL SELECT 4, format('ALTER VIEW %%s ALTER %%I SET DEFAULT %%s', name, attname,
        pg_get_expr(adbin, adrelid)) FROM v, columns, pg_attrdef
        WHERE (adrelid, adnum) = (v.oid, attnum)
    UNION ALL SELECT 4, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = %(id)s
    UNION ALL SELECT 4, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = %(id)s
    UNION ALL SELECT 4, pg_get_ruledef(oid) FROM pg_rewrite
        WHERE ev_class = %(id)s AND ev_type <> '1'
) AS statements (step, statement) ORDER BY step
"""
_DEFAULT_GRANTEES = f"""
SELECT DISTINCT {_GRANTEE} FROM pg_class, aclexplode(relacl) WHERE oid = %s::regclass
"""


class DroppedView(NamedTuple):
    name: str
    #: The first creates it. The others give it its owner, grants, comments, indexes and triggers.
    statements: list[str]


def drop_readers(database: Database, columns: Mapping[str, Sequence[str]]) -> list[DroppedView]:
    """Drop the views that read these columns, which are listed by their tables."""
    pairs = [(table, column) for table, names in columns.items() for column in names]
    found = database.execute(_READERS, [[t for t, _ in pairs], [c for _, c in pairs]]).fetchall()
    views = [
        DroppedView(name, [s for (s,) in database.execute(_DEFINITION, {"id": oid, "kind": kind})])
        for oid, name, kind in found
    ]
    for _, name, kind in reversed(found):
        database.execute(f"DROP {kind} {name}")
    return views


def restore(database: Database, view: DroppedView) -> None:
    create, *rest = view.statements
    try:
        database.execute(create)
    except (psycopg.ProgrammingError, psycopg.DataError) as error:
        raise breaks_view(view.name, cause_of(error)) from error
    # Default privileges would give the new view grants that the old one did not have.
    for (grantee,) in database.execute(_DEFAULT_GRANTEES, [view.name]).fetchall():
        database.execute(f"REVOKE ALL ON {view.name} FROM {grantee}")
    for statement in rest:
        database.execute(statement)
