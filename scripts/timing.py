"""What the scenarios of benchmark.py share."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

import headrace
from headrace.core.names import TableName
from headrace.lake.catalog.interface import Move
from headrace.lake.lake import Lake
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.ref_names import MAIN, ref_key

COMMAND = Path(sys.executable).with_name("headrace")


class Timing(NamedTuple):
    """In seconds."""

    wall: float
    cpu: float


#: For each line of the table, its title and its timings.
Results = Iterator[tuple[str, list[Timing]]]


class Bench:
    """What scenarios share."""

    def __init__(self, root: Path, size: int) -> None:
        self.root, self.size = root, size

    def client(self, name: str) -> headrace.Client:
        return headrace.Client(self.root, lake=self.root / name)

    def row(self, n: int) -> Path:
        (file := self.root / "row.csv").write_text(f"n\n{n}\n")
        return file

    @cached_property
    def large(self) -> headrace.Client:
        """A lake with `size` commits, each of which added one table: t0, t1 and so on."""
        client = self.client("large")
        client.import_files("t0", self.row(0))
        with Lake.open(self.root / "large") as lake:
            start = tip = refs.existing(lake.store, MAIN)
            version = start.get(TableName("public", "t0"))
            assert version
            for n in range(1, self.size):
                table = {TableName("public", f"t{n}"): replace(version, description=str(n))}
                tip = stage(tip, table, CommitMetadata(f"Import t{n}"))
            lake.store.flush(Move(ref_key("branch", MAIN), start.id, tip.id))
        return client


def run(folder: Path, *arguments: object) -> None:
    done = subprocess.run([*map(str, arguments)], cwd=folder, input=b"", capture_output=True)
    assert not done.returncode, done.stderr.decode()


def timed(call: Callable[[], object]) -> Timing:
    wall, cpu = time.perf_counter(), _cpu()
    call()
    return Timing(time.perf_counter() - wall, _cpu() - cpu)


def _cpu() -> float:
    """Of this process and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
