"""A project folder with its lake, and the installed command."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import pytest

import headrace
from headrace.core.results import Printed

REPOSITORY = Path(__file__).parents[2]
COMMAND = [str(Path(sys.executable).with_name("headrace"))]


PRELUDE = """\
from typing import Annotated
import pyarrow as pa
import headrace
from headrace import *
"""


def plain_duckdb():
    """DuckDB without Headrace, to compare with."""
    return duckdb.connect(config={"autoinstall_known_extensions": False}).execute(
        "SET TimeZone = 'UTC'"
    )


class Project:
    """A project folder with its lake. Python files that import nothing get PRELUDE's four lines."""

    def __init__(self, root):
        self.root = root
        self.events = []
        root.mkdir(parents=True, exist_ok=True)
        self.client = headrace.Client(root, listener=self.events.append)

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            elif isinstance(text, bytes):
                path.write_bytes(text)
            else:
                text = textwrap.dedent(text[1:]) if text.startswith("\n ") else text
                needs_prelude = name.endswith(".py") and text.startswith(("@", "class"))
                path.write_text(PRELUDE + text if needs_prelude else text)
        return self

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def load(self, table, text, **options):
        path = self.root.parent / "loaded.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.client.import_files(table, path, **options)

    def build(self, **options):
        return self.client.build(**options)

    def built(self, **options):
        return sorted(
            n.id.partition(":")[2] for n in self.build(**options).nodes if n.status == "built"
        )

    def failure(self, **options):
        """The result of a build that must fail and leave main where it was."""
        before = self.tip()
        with pytest.raises(headrace.BuildError) as caught:
            self.build(**options)
        assert self.tip() == before
        return caught.value.result

    def error(self, **options):
        return "\n".join(self.failure(**options).errors)

    def problems(self, **options):
        with pytest.raises(headrace.HeadraceError) as caught:
            self.client.compile(**options)
        return [str(p) for p in caught.value.problems if p.severity == "error"]

    def reasons(self, **options):
        return {
            n.id.partition(":")[2]: n.reason
            for n in self.client.plan(**options).nodes
            if n.action == "build"
        }

    def rows(self, sql, **options):
        table = self.client.query(sql, **options)
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def text(self, sql, **options):
        return list(self.client.query_to_text(sql, **options).rows)

    def types(self, table):
        return {column.name: column.type for column in self.client.get_table(table).columns}

    def tables(self, **options):
        return [f"{t.namespace}.{t.name}" for t in self.client.get_tables(**options)]

    def edges(self):
        return {(edge["from_id"], edge["to_id"]) for edge in self.client.dag()["edges"]}

    def printed(self):
        return [event.line for event in self.events if isinstance(event, Printed)]

    def tip(self):
        """main's commit, or None while it holds nothing."""
        if not (self.root / ".headrace").exists() and "HEADRACE_LAKE" not in os.environ:
            return None
        commit = next(self.client.get_commits(limit=1))
        return commit.hash if commit.parents else None

    def run(self, *arguments, code=0, **options):
        done = subprocess.run(
            [*COMMAND, *arguments], capture_output=True, text=True, **{"cwd": self.root, **options}
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "itself failed" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)


def example(name, tmp_path):
    ignore = shutil.ignore_patterns(".headrace", "target")
    return Project(shutil.copytree(REPOSITORY / "examples" / name, tmp_path / "p", ignore=ignore))
