"""Whether a model's input was replaced by rows that are all new, as a daily export is."""

from headrace.engine.session import Session
from headrace.increments.changes import difference
from headrace.increments.state import Baseline
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import names_and_types


def has_only_new_rows(session: Session, baseline: Baseline) -> bool:
    """Only for an imported table: in a model's, a clock or an edit may have changed each row."""
    if not baseline.has_same_code or len(baseline.after) != 1:
        return False
    [(name, new)] = baseline.after.items()
    old = baseline.before.get(name)
    if not isinstance(old, TableVersion) or not isinstance(new, TableVersion):
        return False
    is_comparable = names_and_types(old.columns) == names_and_types(new.columns)
    if not (old.rows and new.rows and is_comparable and not new.fingerprint):
        return False
    if not set(old.manifests).isdisjoint(new.manifests) or not session.lake.is_whole(old):
        return False
    before, after = ([session.scan(table).sql] for table in (old, new))
    return difference(session, new.columns, before, after).removed.count == old.rows
