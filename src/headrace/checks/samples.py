"""Telling a measurement that holds from one that had too few samples to be judged."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.checks.audits import query_of
from headrace.core.errors import counted
from headrace.core.names import quote
from headrace.engine.session import Session
from headrace.pipeline.checks import MEASUREMENT_END, Audit, given_name
from headrace.pipeline.code import Query


def too_few_samples(
    session: Session, audit: Audit, to_sql: Callable[[Query], str] | None = None
) -> str | None:
    """What to say of an audit that found nothing, if that is for want of samples.

    `to_sql` can show the audit other rows than its table's.
    """
    if not (needed := audit.samples):
        return None
    query = query_of(audit)
    counting = f"SELECT coalesce({quote(needed.column)}, 0)::HUGEINT FROM __measure"
    query = replace(query, sql=query.sql.rpartition(MEASUREMENT_END)[0] + counting)
    [(count,)] = session.execute((to_sql or session.open)(query))
    if count >= needed.least:
        return None
    return (
        f"Audit {given_name(audit)} was not judged: it has {counted(count, 'sample')}, and "
        f"minimum_samples is {needed.least}."
    )
