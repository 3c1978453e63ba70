"""Whether two versions of a table hold the same rows."""

import re

from headrace.core.names import quote
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond

#: In these types, values that SQL calls equal can differ: 0.0 and -0.0, a month and 30 days.
_LOOSELY_EQUAL = re.compile(r"\b(FLOAT|DOUBLE|INTERVAL|VARIANT)\b")


def have_equal_rows(session: Session, a: TableVersion, b: TableVersion) -> bool:
    """Order is ignored, and duplicates count. Both must have the same columns and row count."""
    values = [quote(column.name) for column in a.columns]
    values += [f"{quote(c.name)}::VARCHAR" for c in a.columns if _LOOSELY_EQUAL.search(c.type)]

    def own_rows(one: TableVersion, other: TableVersion) -> str:
        shared = other.manifests if one.schema.layout == other.schema.layout else ()
        files = files_beyond(session.lake.store, one.manifests, shared)
        return f"SELECT {', '.join(values)} FROM ({session.scan_files(one.schema, list(files))})"

    return not session.execute(
        f"SELECT 1 FROM ({own_rows(a, b)} EXCEPT ALL {own_rows(b, a)}) LIMIT 1"
    )
