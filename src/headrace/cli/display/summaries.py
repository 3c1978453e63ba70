"""The results of commands, in words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from headrace.cli.display.output import grid, rows_grid, short_name
from headrace.cli.display.progress import extent_words
from headrace.core.errors import UNKNOWN_OUTCOME, counted, listed
from headrace.core.results import RunResult

if TYPE_CHECKING:
    from headrace import Compiled, PlanSummary

_KINDS = {
    kind: f"{kind.title()}s"
    for kind in ("loader", "seed", "function", "model", "export", "task", "asset")
}


def compile_summary(compiled: "Compiled", written: str | None) -> str:
    kinds = Counter(compiled.counts)
    parts = [counted(kinds[kind], kind) for kind in ("model", "source")]
    parts += [
        counted(kinds[kind], kind)
        for kind in ("seed", "function", "loader", "task", "asset")
        if kinds[kind]
    ]
    lines = [f"Compiled {', '.join(parts)} and {counted(kinds['checks'], 'check')}."]
    if compiled.unbound:
        names = listed(map(short_name, compiled.unbound), 5)
        lines.append(f"The columns of these are checked only when they run: {names}")
    if written:
        lines.append(f"Wrote {written}")
    return "\n".join(lines)


def plan_summary(plan: "PlanSummary") -> str:
    building = [(short_name(n.id), n.reason) for n in plan.nodes if n.action == "build"]
    earlier = [short_name(n.id) for n in plan.nodes if n.action == "reuse" and n.why != "unchanged"]
    reused = sum(node.action == "reuse" for node in plan.nodes)
    checks = sum(check.action == "run" for check in plan.checks)
    hows = [extent_words(n.extent, n.split).strip() for n in plan.nodes if n.action == "build"]
    rows = [(*row, how) if any(hows) else row for row, how in zip(building, hows, strict=True)]
    lines = [grid(("build", "because", "how")[: len(rows[0])], rows), ""] if rows else []
    lines.append(
        f"On {plan.branch}: {len(building)} to build, {reused} to reuse, "
        f"{counted(checks, 'check')} to run."
    )
    lines += [f"Skipped: {short_name(n.id)} ({n.reason})" for n in plan.nodes if n.action == "skip"]
    if earlier:
        lines.append(f"To publish as an earlier run built them: {listed(earlier)}")
    lines += [f"To rename: {rename}" for rename in plan.renames]
    if plan.orphans:
        orphans = ", ".join(plan.orphans)
        fate = "they will be dropped" if plan.prune else "`build --prune` drops them"
        lines.append(f"No model stores these any more ({fate}): {orphans}")
    return "\n".join(lines)


def run_problems(result: RunResult) -> Iterator[str]:
    yield from (f"warning: {c.message}" for c in result.checks if c.status == "warned")
    yield from (node.error for node in result.nodes if node.error)
    yield from (c.message for c in result.checks if c.status == "failed" and c.message)


def run_summary(result: RunResult) -> str:
    lines = [f"{short_name(key)}\n{rows_grid(rows)}\n" for key, rows in result.previews.items()]
    tallies = [
        *(
            _tally(title, (n.status for n in result.nodes if n.id.startswith(f"{kind}:")))
            for kind, title in _KINDS.items()
        ),
        _tally("Checks", (c.status for c in result.checks)),
    ]
    if any(tallies):
        lines.append(" ".join([*filter(None, tallies), f"({result.seconds:.2f} s)"]))
    if result.status == "failed" and result.commit:
        lines.append(
            f"Failed after the commit. {result.branch} is at {result.commit[:12]}, which stands."
        )
    elif any(UNKNOWN_OUTCOME in problem.message for problem in result.problems):
        lines.append(f"Failed. {result.branch} has either all of this run's tables or none.")
    elif result.status == "failed":
        lines.append(f"Failed. Nothing was published to {result.branch}.")
        if any(node.status == "built" for node in result.nodes):
            lines.append(f"To look at what was built: headrace query --ref run:{result.run_id} SQL")
    elif not result.commit:
        lines.append("Dry run: nothing was published.")
    elif result.published or result.dropped:
        lines += [f"Dropped {', '.join(result.dropped)}."] if result.dropped else []
        tables = counted(sum(not name.endswith("()") for name in result.published), "table")
        lines.append(f"Published {tables} to {result.branch} as commit {result.commit[:12]}.")
    else:
        lines.append(f"{result.branch} is up to date, at commit {result.commit[:12]}.")
    return "\n".join(lines)


def checks_summary(result: RunResult) -> str:
    lines = [check.message for check in result.checks if check.status == "passed" and check.message]
    tally = _tally("Checks", (check.status for check in result.checks))
    if tally:
        return "\n".join([*lines, f"{tally} ({result.seconds:.2f} s)"])
    return "Failed." if result.status == "failed" else "There is nothing to check."


def _tally(title: str, statuses: Iterable[str]) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in sorted(Counter(statuses).items()))
    return f"{title}: {counts}." if counts else ""
