"""Make the small lake that every later release must open: tests/fixtures/lake_format_N.zip.

Run it once for each new format, and never replace the archive of a format that was released.
"""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import headrace
from headrace.lake.catalog.interface import FORMAT_VERSION

APPENDING = "-- headrace: materialization_strategy=APPEND\n-- headrace: partitioned_by=month(day)\n"
PROJECT = {
    "headrace.toml": 'name = "shop"\n[parameters.low]\ntype = "int"\ndefault = 1\n',
    "sales.sql": f"{APPENDING}SELECT DATE '2026-01-05' AS day, 1::INTEGER AS n",
    "types.sql": """
        MODEL (description "One of each.", audits [not_null (column huge)]);
        SELECT 9007199254740993::HUGEINT huge, 1.25 price, 'nan'::DOUBLE nan, INTERVAL 1 DAY span,
            TIMESTAMP_NS '2026-01-05 01:02:03.123456789' nanos, {'a': [1, NULL]} nested,
            MAP {'k': 'größe'} pairs
    """,
    "hidden.sql": "MODEL (materialized none); SELECT twice(n) n FROM raw.events WHERE n >= $low",
    "seen.sql": "MODEL (materialized view); SELECT sum(n) n FROM hidden",
    "functions/sql/twice.sql": "FUNCTION (arguments (x BIGINT), returns BIGINT); x * 2",
    "tasks/greet.py": (
        "from headrace.tasks import task\n"
        "@task\ndef greet(ctx):\n    print('hello')\n    return 1\n"
    ),
}


def fill(root: Path) -> None:
    client = headrace.Client(root, lake=root / "lake")

    def write(files: dict[str, str]) -> None:
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")

    def event(n: int, branch: str = "main") -> None:
        write({"event.csv": f"n\n{n}\n"})
        client.import_files("raw.events", root / "event.csv", mode="append", branch=branch)

    write(PROJECT)
    event(1)
    event(2)
    client.compact_table("raw.events")
    client.gc(older_than="0", grace="0")
    client.build()
    client.create_tag("v1")
    event(3, "merged")
    write({"sales.sql": f"{APPENDING}SELECT DATE '2026-02-05' AS day, 2::BIGINT n, 'x' note"})
    client.build(select="sales")
    event(4)
    client.merge_branch("merged", commit_properties={"ticket": "7"})
    client.delete_branch("merged")
    client.create_namespace("empty")
    event(5, "open")
    write({"kept.sql": "SELECT 7 n", "broken.sql": "SELECT error('no') FROM kept"})
    with suppress(headrace.BuildError):
        client.build(select=["kept", "broken"])


def main() -> None:
    archive = Path(__file__).parent.parent / "tests" / "fixtures" / f"lake_format_{FORMAT_VERSION}"
    os.environ["HEADRACE_AUTHOR"] = "ada"
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        shutil.make_archive(str(archive), "zip", Path(folder) / "lake")


if __name__ == "__main__":
    main()
