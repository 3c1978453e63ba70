"""Inputs that are read at another branch, tag or commit: `Model("orders", ref="v1")`."""

from headrace.cache.dependencies import ReadTracker
from headrace.core.errors import HeadraceError, LakeError, Problem, ProjectError
from headrace.core.names import TableName
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import no_such_table
from headrace.pipeline.code import Pin, PythonCode
from headrace.project.project import Project


def with_pinned_inputs(
    project: Project, snapshot: Snapshot | None, tracker: ReadTracker | None
) -> Snapshot | None:
    """A draft commit that has each such table too, under the name by which it is read."""
    codes = (getattr(each, "code", None) for each in (*project.nodes, *project.checks))
    inputs = [i for code in codes if isinstance(code, PythonCode) for i in code.inputs if i.pin]
    if not inputs or not snapshot:
        return snapshot
    if tracker:  # The other ref can move while this branch stays.
        tracker.is_volatile = True
    tables: dict[TableName, TableVersion] = {}
    problems: list[Problem] = []
    for each in inputs:
        try:
            if each.pin and each.table not in tables and not snapshot.entry(each.table):
                tables[each.table] = _version(each.pin, snapshot, project.config.namespace)
        except HeadraceError as error:
            problems += error.at(each.place)
    if problems:
        raise ProjectError(*problems)
    return stage(snapshot, tables, CommitMetadata("Read other refs", draft=True))


def _version(pin: Pin, own: Snapshot, namespace: str) -> TableVersion:
    other = refs.resolve_published(own.store, pin.ref)
    if not (version := other.get(pin.table)):
        raise no_such_table(pin.table, other, pin.ref, namespace)
    if version.view:
        raise LakeError(f'{pin.table} is a view on {pin.ref}, and "ref" needs a stored table.')
    return version.bare
