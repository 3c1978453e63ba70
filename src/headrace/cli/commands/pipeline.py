"""Commands on the project: init, compile, dag, plan and build."""

import copy
import os
import shlex
from pathlib import Path
from typing import Any

import click

from headrace.cli.display.running import show_builds, show_run
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import no_cache, run_options

_sql_analysis = click.option(
    "--no-sql-analysis",
    "--no-sql-validation",
    "sql_analysis",
    flag_value=False,
    default=True,
    help="Find the edges, but do not bind the SQL.",
)


@click.command()
@click.argument("directory", required=False, type=click.Path(readable=False))
@command_body("--lake", "--target", "--profiles-dir", "--param", "--vars")
def init(invocation: Invocation, directory: str | None) -> None:
    """Write a small working project with its data.

    \b
    headrace init shop
    """
    folder = directory or invocation.given.get("--project-dir", ".")
    written = invocation.client(folder=folder).init()
    files = [os.path.normpath(os.path.join(folder, path)) for path in written]
    step = "" if folder == "." else f"cd {shlex.quote(folder)} && "
    invocation.show({"files": files}, lambda: "\n".join([*files, f"\nNext: {step}headrace build"]))


@click.command("compile")
@click.option(
    "--dag",
    "dag_path",
    is_flag=False,
    flag_value="",
    metavar="[PATH]",
    help="Write the DAG artifact, by default into target/.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too, such as an unknown table.")
@_sql_analysis
@no_cache
@command_body()
def compile_(invocation: Invocation, dag_path: str | None, **options: Any) -> None:
    """Check the project without running anything.

    \b
    headrace compile --dag
    """
    from headrace.cli.display.output import print_problems
    from headrace.cli.display.summaries import compile_summary

    here = Path.cwd()
    compiled = invocation.in_project().compile(parameters=invocation.parameters, **options)
    print_problems(compiled.problems)
    written = None if dag_path is None else compiled.write_dag(dag_path and here / dag_path)
    counts = {part: compiled.counts[part] for part in ("nodes", "edges", "checks")}
    value = {
        "status": "success",
        **counts,
        "unbound": compiled.unbound,
        "problems": compiled.problems,
        "dag": written,
    }
    invocation.show(
        value,
        lambda: compile_summary(compiled, os.path.relpath(written, here) if written else None),
    )


@click.command()
@_sql_analysis
@command_body()
def dag(invocation: Invocation, sql_analysis: bool) -> None:
    """Describe the nodes, edges and checks.

    \b
    headrace dag --json
    """
    from headrace.cli.display.output import print_problems

    compiled = invocation.in_project().compile(
        parameters=invocation.parameters, sql_analysis=sql_analysis
    )
    print_problems(compiled.problems)
    counts = ", ".join(f"{compiled.counts[part]} {part}" for part in ("nodes", "edges", "checks"))
    invocation.show(compiled.dag if invocation.json else None, lambda: f"DAG ready ({counts})")


@click.command()
@run_options
@click.option(
    "--executor",
    type=click.Choice(["local", "ray"]),
    default="local",
    help="With ray, also say how a cluster would split each model.",
)
@command_body()
def plan(invocation: Invocation, **options: Any) -> None:
    """Say what a build would run, and why.

    \b
    headrace plan --select orders+
    """
    from headrace.cli.display.output import print_problems
    from headrace.cli.display.summaries import plan_summary

    planned = invocation.in_project().plan(parameters=invocation.parameters, **options)
    invocation.show(planned, lambda: plan_summary(planned))
    print_problems(planned.problems)  # Last, where a long plan does not push them off the screen.


@click.command()
@run_options
@click.option("--dry-run", is_flag=True, help="Run, check and show rows, but publish nothing.")
@click.option(
    "--no-strict",
    "strict",
    flag_value=False,
    default=True,
    help="Only warn if an expectation returns False.",
)
@click.option("--via", metavar="BRANCH", help="Build on that branch, and merge it into this one.")
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB.")
@click.option(
    "--executor",
    type=click.Choice(["local", "ray"]),
    default="local",
    help="Where models run. With ray: at RAY_ADDRESS, else on a new local cluster.",
)
@click.option("--watch", is_flag=True, help="Build again whenever a file of the project is saved.")
@command_body()
def build(invocation: Invocation, watch: bool, **options: Any) -> None:
    """Run what changed, and publish every table in one commit.

    \b
    headrace build
    headrace build --branch try_this --param minimum_amount=10
    """
    if not watch:
        show_run(invocation, "build", options)
    elif options["discard"]:
        raise click.UsageError("--discard confirms one build, so it cannot go with --watch.")
    else:
        show_builds(invocation, options)


run = copy.copy(build)
run.name, run.short_help = "run", "The same as build."
run.help = "The same as build.\n\n\b\nheadrace run --select orders+"
