"""Time a project's first build beside bare.py, which does only DuckDB's share of it.

The project must be plain SQL over files, and not yet built.

python scripts/floors.py PROJECT
"""

import json
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click
from timing import COMMAND, Timing, run, timed

from headrace.compiler.checked import checked
from headrace.core.names import quote
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.request import RunRequest
from headrace.project.loading import load_project
from headrace.workspace.workspace import Workspace


def _job(graph: Graph, namespace: str) -> dict[str, Any]:
    models = {}
    for table, node in graph.nodes.items():
        if not (isinstance(node.code, SqlCode) and table in graph.bound):
            raise click.UsageError(f"{node.name} is not SQL over files and other models.")
        models[table.sql] = {
            "name": table.sql,
            "sql": node.code.compiled.sql,
            "reads": [each.sql for each in node.reads],
            "is_stored": not node.inline,
        }
    namespaces = {quote(namespace), *(quote(table.namespace) for table in graph.nodes)}
    return {"namespace": quote(namespace), "namespaces": list(namespaces), "models": models}


@click.command(help=__doc__)
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=3)
def main(project: Path, rounds: int) -> None:
    request = RunRequest()
    workspace = Workspace.find(project, None, request, print)
    config = workspace.config(request, needs_project=True)
    if config.lake or workspace.has_lake(config):
        raise click.UsageError("Give a project that neither has a lake nor names one.")
    job = json.dumps(_job(checked(load_project(config, {}), None, cache=False), config.namespace))
    programs = {
        "Headrace": [COMMAND, "build"],
        "bare.py": [sys.executable, Path(__file__).with_name("bare.py"), "job.json"],
    }
    timings: dict[str, list[Timing]] = {name: [] for name in programs}
    for _ in range(rounds):
        for name, arguments in programs.items():
            with tempfile.TemporaryDirectory(dir=project.parent) as folder:
                copy = shutil.copytree(project, Path(folder, "project"))
                (copy / "job.json").write_text(job)
                timings[name].append(timed(partial(run, copy, *arguments)))
    for name, found in timings.items():
        wall, cpu = map(statistics.median, zip(*found, strict=True))
        click.echo(f"{name}: {wall:.2f} s, and {cpu:.2f} s of processor time")


if __name__ == "__main__":
    main()
