"""What the `compile` command gives."""

import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from headrace.core.errors import Problem, ProjectError
from headrace.project.settings.config import Config
from headrace.workspace.workspace import PathLike


class Findings(Struct, frozen=True):
    counts: dict[str, int]
    problems: tuple[Problem, ...]
    unbound: tuple[str, ...]
    #: Tells this compile from any other.
    id: str


class Compiled:
    """A project that has no errors."""

    def __init__(self, findings: Findings, config: Config, dag: memoryview) -> None:
        """`dag` is the DAG artifact as compressed MessagePack."""
        #: The number of `nodes`, `edges` and `checks`, and of each kind of node.
        self.counts = findings.counts
        #: Warnings, such as for the tables, files and parameter values that a build would miss.
        self.problems = findings.problems
        #: The SQL models that can only be bound once an input of theirs has run.
        self.unbound = findings.unbound
        #: Where `write_dag` writes by default.
        self.dag_path = config.root / "target" / config.dag_file
        self._encoded_dag = dag

    @cached_property
    def dag(self) -> dict[str, Any]:
        """The DAG artifact."""
        return msgspec.msgpack.decode(zlib.decompress(self._encoded_dag), type=dict[str, Any])

    def write_dag(self, path: PathLike | None = None) -> Path:
        target = Path(path or self.dag_path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(msgspec.json.format(msgspec.json.encode(self.dag), indent=2) + b"\n")
        except OSError as error:
            raise ProjectError(f"Cannot write {target}: {error.strerror}.") from error
        return target
