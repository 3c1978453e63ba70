"""Commands on a branch's history: log, merge, rollback and gc."""

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref, on_branch


@click.command()
@click.argument("start", required=False, metavar="[REF]", shell_complete=completion.refs)
@at_ref
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@command_body("--param")
def log(invocation: Invocation, start: str | None, ref: str | None, limit: int | None) -> None:
    """List the commits, newest first.

    \b
    headrace log -n 5
    """
    from headrace.cli.display.output import grid, moment
    from headrace.core.errors import listed

    if start and ref not in (None, start):
        raise click.UsageError("Name one ref.")
    if not (start or ref) and invocation.shows_empty_list():
        return
    commits = list(invocation.client().get_commits(start or ref, limit=limit))
    header = ["commit", "time (UTC)", "author", "message", "run", "tables"]
    rows = [
        [c.hash[:12], moment(c.time), c.author, c.subject, c.run_id or "", listed(c.tables, 3)]
        for c in commits
    ]
    if any(codes := [c.code_version for c in commits]):
        for row, code in zip([header, *rows], ["git", *codes], strict=True):
            row.insert(-1, code)
    invocation.show(commits, lambda: grid(header, rows))


@click.command()
@click.argument("source", shell_complete=completion.refs)
@click.option(
    "--into",
    metavar="BRANCH",
    shell_complete=completion.branches,
    help="The target, if not the current branch.",
)
@click.option("--message", "-m", metavar="TEXT", help="Make a merge commit, with this message.")
@click.option(
    "--take",
    multiple=True,
    metavar="TABLE",
    shell_complete=completion.tables,
    help="In a conflict, use the source's.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="TABLE",
    shell_complete=completion.tables,
    help="In a conflict, keep the target's.",
)
@command_body("--param")
def merge(
    invocation: Invocation,
    source: str,
    into: str | None,
    message: str | None,
    take: tuple[str, ...],
    keep: tuple[str, ...],
) -> None:
    """Merge a ref into a branch, table by table. It copies no data.

    \b
    headrace merge try_this --into main
    headrace merge try_this --take orders
    """
    from headrace.core.errors import counted, listed

    done = invocation.client().merge(source, into, message=message, take=take, keep=keep)
    lines = [f"{done.branch} already has all of {source}."]
    if done.how != "up to date":
        lines = [
            f"Merged {source} into {done.branch} ({done.how}): "
            f"{counted(len(done.tables), 'table')} changed, "
            f"from commit {done.before[:12]} to {done.commit[:12]}."
        ]
    if done.stale:
        lines.append(f"Stale until the next build of {done.branch}: {listed(done.stale)}")
    invocation.show(done, lambda: "\n".join(lines))


@click.command()
@click.argument("ref", required=False, shell_complete=completion.refs)
@on_branch
@command_body("--param")
def rollback(invocation: Invocation, ref: str | None, branch: str | None) -> None:
    """Go back to the tables of an earlier commit. By default that is the one before.

    It makes a new commit, so no history is lost.

    \b
    headrace rollback
    headrace rollback @3fa85f64 --branch main
    """
    tip = invocation.client().rollback(ref, branch)
    earlier = ref or "its previous commit"
    invocation.show(tip, lambda: f"{tip.name} has the tables of {earlier}, at {tip.hash[:12]}.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Only measure.")
@click.option(
    "--older-than",
    metavar="SPAN",
    help="Also drop history older than, say, 30d. By default, the project's keep_history.",
)
@click.option(
    "--grace",
    default="24h",
    show_default=True,
    metavar="SPAN",
    help="Keep what was in use this lately, as queries may still read it.",
)
@command_body("--param")
def gc(invocation: Invocation, dry_run: bool, older_than: str | None, grace: str) -> None:
    """Remove the files that no branch, tag or run needs.

    \b
    headrace gc --dry-run
    headrace gc --older-than 30d
    """
    from headrace.core.errors import counted
    from headrace.core.units import size_text

    done = invocation.client().gc(older_than=older_than, grace=grace, dry_run=dry_run)
    removed = f"{counted(done.removed_files, 'file')} ({size_text(done.removed_bytes)})"
    if done.expired_commits:
        removed += f" and the tables of {counted(done.expired_commits, 'commit')}"
    lines = [
        f"{'Would remove' if dry_run else 'Removed'} {removed}. Kept:",
        f"{size_text(done.current_bytes):>10}  current tables of branches and tags",
        f"{size_text(done.history_bytes):>10}  history"
        + (" (see --older-than)" if done.older_than is None else " that is recent or a merge base"),
        f"{size_text(done.waiting_bytes):>10}  failed or live runs, and what was in use lately",
    ]
    invocation.show(done, lambda: "\n".join(lines))
