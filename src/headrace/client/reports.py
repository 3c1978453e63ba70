"""The report for a pull request."""

from msgspec.structs import replace

from headrace.client.arguments import Names, checked_limit, names_in
from headrace.client.base import ClientBase
from headrace.pipeline.lake_info import Ref, RefLike
from headrace.query.diff import compare
from headrace.query.diff_report import DiffReport, report_on
from headrace.query.markdown import as_markdown


def diff_report(
    self: ClientBase,
    before: str | Ref,
    after: RefLike = None,
    *,
    tables: Names = (),
    key: Names = (),
    paired: bool = True,
    samples: int = 10,
) -> DiffReport:
    """As `diff` with `rows`, with the last build's checks, what lies downstream, and Markdown."""
    checked_limit(samples)
    tables, key = names_in(tables), names_in(key)
    found = compare(self._workspace, before, after, tables, key, samples, paired)
    with self._workspace.reading() as opened:
        ref = opened.ref(opened.sides(before, after)[1])
        report = report_on(found, opened.snapshot(f"@{found.after}"), ref)
    return replace(report, markdown=as_markdown(report))
