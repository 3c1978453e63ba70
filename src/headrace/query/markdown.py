"""A report on a difference as GitHub's Markdown, for a comment on a pull request.

Names, values and messages stand only in code spans and fenced blocks. There they can be no link,
image, mention or HTML.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from headrace.core.errors import counted
from headrace.core.results import Preview
from headrace.core.visible import visible
from headrace.pipeline.differences import ColumnChange, RowChanges, TableChange
from headrace.query.diff_report import DiffReport, Effect, LastBuild, has_same_rows

#: In bytes. GitHub takes 65,536 characters, which leaves room for a heading of the user's.
_LONGEST_REPORT = 60_000
#: The most that each part may take. The tables' details get the rest.
_FOR_CHECKS, _FOR_TABLES, _FOR_DOWNSTREAM = 8_000, 16_000, 6_000
_LONGEST_VALUE, _LONGEST_LINE = 80, 300
_MOST_COLUMNS, _MOST_NAMES, _MOST_LINES = 12, 30, 40
_EFFECTS: dict[Effect, str] = {
    "stale": "stale: not built since its inputs changed",
    "changed": "changed",
    "unchanged": "same rows",
}


def as_markdown(report: DiffReport) -> str:
    difference = report.difference
    tables = sorted(difference.tables, key=has_same_rows)  # What matters gets the room first.
    statuses = Counter(map(_status, tables))
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    code = f", built from git commit {_code(report.code)}" if report.code else ""
    parts = [
        f"## Tables: {tally}" if tables else "## No table differs",
        f"From commit `{difference.before[:12]}` to `{difference.after[:12]}`{code}.",
    ]
    if tables:
        head = "| Table | Change | Rows | Added | Removed | Changed |\n|---|---|--:|--:|--:|--:|\n"
        parts.append(head + _fitting(map(_summary, tables), _FOR_TABLES))
    parts += ["### Checks", _checks(report.build)]
    if report.downstream:
        ordered = sorted(report.downstream, key=lambda each: list(_EFFECTS).index(each.effect))
        lines = (f"- {_code(each.table)}: {_EFFECTS[each.effect]}" for each in ordered)
        parts += ["### Downstream", _fitting(lines, _FOR_DOWNSTREAM)]
    details = (
        f"### {_code(change.table)}\n\n{text}\n"
        for change in tables
        if (text := "\n\n".join(_details(change)))
    )
    room = _LONGEST_REPORT - sum(len(part.encode()) + 2 for part in parts) - 100
    return "\n\n".join([*parts, _fitting(details, room)]).strip()


def _fitting(blocks: Iterable[str], room: int) -> str:
    """Those blocks that fit in so many bytes, each whole, and how many were left out."""
    kept, left_out = [], 0
    for block in blocks:
        if (size := len(block.encode()) + 1) <= room:
            kept.append(block)
            room -= size
        else:
            left_out += 1
    return "\n".join([*kept, *([f"\n*No room for {left_out:,} more.*"] if left_out else [])])


def _summary(change: TableChange) -> str:
    sizes = [f"{n:,}" for n in (change.rows_before, change.rows_after) if n is not None]
    rows, counts = change.rows, ["", "", ""]
    if rows:
        counts = [f"{rows.added:,}", f"{rows.removed:,}", f"{rows.changed:,}" if rows.key else ""]
    name = _name(change.table, change.renamed_from)
    return _row([name, _status(change), " → ".join(sizes) or change.kind, *counts])


def _status(change: TableChange) -> str:
    if change.renamed_from:
        return "renamed"
    return "with the same rows" if has_same_rows(change) else change.status


def _name(name: str, renamed_from: str | None) -> str:
    return f"{_code(renamed_from)} → {_code(name)}" if renamed_from else _code(name)


def _checks(build: LastBuild | None) -> str:
    if not build:
        return "**No build has run on this commit,** so nothing has checked it."
    counts = sorted(Counter(check.status for check in build.checks).items())
    tally = ", ".join(f"{count:,} {status}" for status, count in counts) or "none"
    verdict = "passed" if build.has_passed else "**failed**"
    warnings = (f"warning: {c.message or c.id}" for c in build.checks if c.status == "warned")
    findings = (f"\n{_fenced(each.splitlines())}" for each in (*build.errors, *warnings))
    text = f"The last build, `{build.run_id}`, {verdict}. Checks: {tally}."
    return f"{text}\n{_fitting(findings, _FOR_CHECKS)}".strip()


def _details(change: TableChange) -> Iterator[str]:
    if change.columns:
        yield _table(
            ("Column", "Before", "After"),
            map(_column, change.columns[:_MOST_LINES]),
        )
        if rest := change.columns[_MOST_LINES:]:
            yield f"*And {counted(len(rest), 'more column')}.*"
    if change.sql:
        yield _fenced(change.sql, "diff")
    if change.error:
        yield f"Its rows could not be compared:\n\n{_fenced(change.error.splitlines())}"
    if (rows := change.rows) and (rows.differ or rows.excluded or rows.tolerated):
        yield from _row_details(rows)


def _column(column: ColumnChange) -> list[str]:
    types = (_code(each) if each else "" for each in (column.before, column.after))
    return [_name(column.name, column.renamed_from), *types]


def _row_details(rows: RowChanges) -> Iterator[str]:
    changed = [f"{_code(name)} in {count:,}" for name, count in rows.changed_columns.items()]
    notes = (
        ("Rows are paired by", list(map(_code, rows.key))),
        ("Changed:", changed),
        ("Left out:", list(map(_code, rows.excluded))),
        ("Within a tolerance:", list(map(_code, rows.tolerated))),
    )
    if sentences := [f"{title} {_some(names)}." for title, names in notes if names]:
        yield " ".join(sentences)
    for title, count, sample in (
        ("added", rows.added, rows.added_rows),
        ("removed", rows.removed, rows.removed_rows),
        ("changed", rows.changed, rows.changed_cells),
    ):
        if sample and sample.rows:
            summary = f"{counted(count, 'row')} {title}{'' if sample.complete else ': a sample'}"
            yield f"<details><summary>{summary}</summary>\n\n{_sample(sample)}\n\n</details>"


def _sample(sample: Preview) -> str:
    more = ["…"] if sample.columns[_MOST_COLUMNS:] else []

    def cells(values: Sequence[str | None]) -> list[str]:
        return [*(_code(value, _LONGEST_VALUE) for value in values[:_MOST_COLUMNS]), *more]

    return _table(cells(sample.columns), map(cells, sample.rows))


def _some(items: Sequence[str]) -> str:
    rest = items[_MOST_NAMES:]
    return ", ".join(items[:_MOST_NAMES]) + (f" and {len(rest):,} more" if rest else "")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([_row(header), "|---" * len(header) + "|", *map(_row, rows)])


def _row(cells: Iterable[str]) -> str:
    """A table is split at its bars before code spans are read, so they are escaped even there."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(value: str | None, longest: int = _LONGEST_LINE) -> str:
    text = _cut(visible(value), longest)
    marks = "`" * (_longest_backticks(text) + 1)
    return f"{marks} {text} {marks}" if "`" in text else f"`{text}`"


def _fenced(lines: Sequence[str], language: str = "text") -> str:
    shown = [
        _cut("".join(c if c.isprintable() else repr(c)[1:-1] for c in line.expandtabs(4)))
        for line in lines[:_MOST_LINES]
    ]
    text = "\n".join([*shown, *(["…"] if lines[_MOST_LINES:] else [])])
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _cut(text: str, longest: int = _LONGEST_LINE) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
