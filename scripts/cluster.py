"""Show one model running on two Ray nodes, each pinned to a core of this Linux machine.

\b
python scripts/cluster.py speedup PROJECT
python scripts/cluster.py join
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click
import duckdb

import headrace

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.ray_nodes import RayNode

JOIN = """SELECT id, a.payload AS a, b.payload AS b
FROM 'a/*.parquet' a JOIN 'b/*.parquet' b USING (id)"""


@contextmanager
def cluster(size: int) -> Iterator[list[RayNode]]:
    """Builds go to it meanwhile. It listens on loopback only, behind a token."""
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
    os.environ.pop("RAY_ADDRESS", None)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory("", "hr-", "/tmp"))
        nodes: list[RayNode] = []
        for core in sorted(os.sched_getaffinity(0))[:size]:
            head = nodes[0].address if nodes else ""
            nodes.append(stack.enter_context(closing(RayNode(folder, os.environ, head, core=core))))
        os.environ["RAY_ADDRESS"] = nodes[0].address
        yield nodes


def digests(client: headrace.Client) -> dict[str, object]:
    """Each table's number of rows, and a sum of their hashes."""
    names = [f'"{t.namespace}"."{t.name}"' for t in client.get_tables() if t.kind == "table"]
    sql = "SELECT count(*) AS n, sum(hash(t))::VARCHAR AS hash FROM {} t"
    return {name: client.query(sql.format(name)).to_pylist() for name in names}


def describe(result: headrace.RunResult) -> None:
    for node in (node for node in result.nodes if node.split):
        click.echo(f"  {node.id:<24}{node.seconds:>7.1f} s  {node.split}")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--repeats", default=3, show_default=True)
def speedup(project: Path, repeats: int) -> None:
    """Time a first build on one node and on two, in new lakes, and with a node killed."""
    with tempfile.TemporaryDirectory() as lake:
        (client := headrace.Client(project, lake=Path(lake, "lake"))).build()
        expected = digests(client)
    medians = []
    for size in (1, 2):
        seconds = []
        with cluster(size):
            for _ in range(repeats):
                with tempfile.TemporaryDirectory() as lake:
                    client = headrace.Client(project, lake=Path(lake, "lake"))
                    began, used = time.perf_counter(), sum(os.times()[:4])
                    result = client.build(executor="ray")
                    seconds.append(time.perf_counter() - began)
                    driver = f"the driver's CPU time is {sum(os.times()[:4]) - used:.1f} s"
                    click.echo(f"{size} of 2 nodes: {seconds[-1]:.1f} s, and {driver}")
                    if digests(client) != expected:
                        raise click.ClickException("The rows are not those of a local build.")
        describe(result)
        medians.append(statistics.median(seconds))
    click.echo(f"Two nodes are {medians[0] / medians[1]:.2f} times as fast, with the same rows.")
    with cluster(2) as nodes, tempfile.TemporaryDirectory() as lake:
        events: list[object] = []
        client = headrace.Client(project, lake=Path(lake, "lake"), listener=events.append)
        (killer := threading.Timer(medians[1] / 2, nodes[1].kill)).start()
        client.build(executor="ray")
        killer.join()
        again = sum("so it runs again" in getattr(event, "line", "") for event in events)
        if digests(client) != expected:
            raise click.ClickException(
                "With a node killed, the rows are not those of a local build."
            )
    click.echo(f"With a node killed midway, the rows are the same. Tasks that ran again: {again}.")


@main.command()
@click.option("--rows", default=12_000_000, show_default=True, help="Of each side.")
@click.option("--limit", default="250MB", show_default=True, help="Of memory, and of spill.")
def join(rows: int, limit: str) -> None:
    """Join two tables that one node cannot, within its limits on memory and on spill."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for side, key in (("a", "n"), ("b", f"n * 7919 % {rows}")):
            duckdb.execute(
                f"COPY (SELECT {key} AS id, sha256('{side}' || ({key})) AS payload "
                f"FROM range({rows}) t(n)) TO '{root / side}' "
                "(FORMAT parquet, FILE_SIZE_BYTES '64MB')"
            )
        size = sum(path.stat().st_size for path in root.glob("?/*"))
        click.echo(f"{size / 1e6:,.0f} MB of Parquet, with {limit} of memory and {limit} of spill")
        settings = f'settings = {{max_temp_directory_size = "{limit}", threads = 1}}'
        (root / "headrace.toml").write_text(f'name = "join"\n[duckdb]\n{settings}\n')
        (root / "joined.sql").write_text(JOIN)
        client = headrace.Client(root)
        for nodes in (1, 2):
            with cluster(nodes):
                try:
                    result = client.build(executor="ray", memory_limit=limit)
                except headrace.BuildError as error:
                    click.echo(f"{nodes} of 2 nodes: {str(error)[:160]}")
                    continue
            click.echo(f"{nodes} of 2 nodes: built")
            describe(result)
        (root / "headrace.toml").write_text('name = "join"\n')
        test = "a = sha256('a' || id) AND b = sha256('b' || id)"
        [found] = client.query(
            f"SELECT count(*) AS n, count(DISTINCT id) FILTER ({test}) AS sound FROM joined"
        ).to_pylist()
        click.echo(f"{found['n']:,} rows, of which {found['sound']:,} are distinct and right")


if __name__ == "__main__":
    main()
