"""One type for each column of CSV files that were saved in different locales."""

from collections.abc import Callable, Mapping

from headrace.core.names import fold, quote
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, subquery

#: Types that the second of each pair holds too.
_WIDER = {("BIGINT", "DOUBLE"), ("BIGINT", "DECIMAL(38,18)"), ("DATE", "TIMESTAMP")}


def agreed_types(
    connection: Connection,
    readings: list[Rows],
    known: Mapping[str, str],
    notify: Callable[[str], None],
) -> dict[str, str]:
    """The known types, and for other columns what suits each set of files as it reads alone."""
    found: dict[str, set[str]] = {}
    names, too_long = {}, set()
    for rows in readings:
        tests = (
            f"count({quote(c.name)}), "
            + (f"max(abs({quote(c.name)}::HUGEINT)) > {2**53}" if c.type == "BIGINT" else "false")
            for c in rows.columns
        )
        [facts] = connection.execute(f"SELECT {', '.join(tests)} FROM {subquery(rows.sql)}")
        for column, count, is_long in zip(rows.columns, facts[::2], facts[1::2], strict=True):
            if count and (key := fold(column.name)) not in known:
                found.setdefault(key, set()).add(column.type)
                names[key] = column.name
                too_long |= {key} if is_long else set()
    agreed = dict(known)
    for key, kinds in found.items():
        ordered = tuple(sorted(kinds))
        if len(kinds) == 1 or (ordered in _WIDER and key not in too_long):
            agreed[key] = ordered[-1]
        else:
            agreed[key] = "VARCHAR"
            notify(f'Column "{names[key]}" stays text, as the files have {" and ".join(ordered)}.')
    return agreed
