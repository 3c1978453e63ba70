"""Projects that are large in one way each, for benchmark.py. Each is its files, by path."""

Files = dict[str, str]

_PYTHON = "from typing import Annotated\n\nimport pyarrow\n\nimport headrace\n\n\n"


def chain(size: int, materialized: str) -> Files:
    """Each model reads the one before, and the last is a table."""
    files = {"models/m0.sql": "SELECT range AS id, 0 AS n FROM range(1000)"}
    for n in range(1, size):
        files[f"models/m{n}.sql"] = (
            f"MODEL (materialized {materialized});\nSELECT id, n + 1 AS n FROM m{n - 1}"
        )
    return files | {"models/result.sql": f"FROM m{size - 1}"}


def columns(size: int) -> Files:
    """One wide table, through SQL, Python and audits."""
    values = ("range + {}", "'v' || range % 7 || {}", "range / 3 + {}")
    cells = ", ".join(f"{values[n % 3].format(n)} AS c{n}" for n in range(size))
    audits = ", ".join(f"c{n} (audits [not_null])" for n in range(size))
    names = ", ".join(f"coalesce(a.c{n}, b.c{n}) AS c{n}" for n in range(size))
    return {
        "models/first.sql": f"MODEL (columns ({audits}));\nSELECT {cells} FROM range(1000)",
        "models/second.sql": f"SELECT {names} FROM first a JOIN first b USING (c0)",
        "models/result.py": _PYTHON + _python_model("result", "second"),
    }


def python(size: int, materialized: str) -> Files:
    """Tiny Python models in ten layers."""
    files = {"models/result.sql": "SELECT range AS id FROM range(10)"}
    for n in range(size):
        read = f"p{n - size // 10}" if n >= size // 10 else "result"
        files[f"models/p{n}.py"] = _PYTHON + _python_model(f"p{n}", read, materialized)
    return files


def _python_model(name: str, read: str, materialized: str = "table") -> str:
    return (
        f'@headrace.model(materialized="{materialized}")\n'
        f'def {name}(rows: Annotated[pyarrow.Table, headrace.Model("{read}")]):\n    return rows\n'
    )


def batches(size: int, materialized: str) -> Files:
    """Rows of 64 bytes, through a Python model that takes and yields batches."""
    cells = ", ".join(f"range % {1000 + n} AS c{n}" for n in range(8))
    return {
        "models/lines.sql": f"MODEL (materialized none);\nSELECT {cells} FROM range({size})",
        "models/passed.py": f'{_PYTHON}@headrace.model(materialized="{materialized}")\n'
        'def passed(rows: Annotated[pyarrow.RecordBatchReader, headrace.Model("lines")]):\n'
        "    yield from rows\n",
        "models/result.sql": "SELECT sum(COLUMNS(*)) FROM passed",
    }


def unit_tests(size: int) -> Files:
    """Ten tests for each model."""
    files = {"models/result.sql": "SELECT range AS id, range * 2 AS amount FROM range(10)"}
    for n in range(size):
        model = n // 10
        files[f"models/m{model}.sql"] = f"SELECT id, amount + {model} AS amount FROM result"
        files[f"tests/unit/t{n}.sql"] = (
            f"TEST ();\nWITH __ref__result AS (SELECT 1 AS id, {n} AS amount),\n"
            f"__expected__m{model} AS (SELECT 1 AS id, {n + model} AS amount)\nSELECT 1"
        )
    return files


def partitions(size: int, only: int | None = None) -> Files:
    """A table of 100 rows a partition. With `only`, a build overwrites just that one."""
    predicate = "part >= 0" if only is None else f"part = {only}"
    return {
        "models/result.sql": "-- headrace: materialization_strategy=OVERWRITE_PARTITIONS\n"
        f"-- headrace: partitioned_by=part\n-- headrace: overwrite_filter={predicate}\n"
        f"SELECT range AS id, range % {size} AS part FROM range({size * 100}) WHERE {predicate}"
    }


def layers(size: int, edition: int = 0) -> Files:
    """Audited models in ten layers, each joining two of the layer before."""
    files = {"models/result.sql": f"SELECT range AS id, {edition} AS n FROM range(100)"}
    width = size // 10
    for n in range(size):
        left = f"m{n - width}" if n >= width else "result"
        right = f"m{n // width * width - 1}" if n >= width else "result"
        files[f"models/m{n}.sql"] = (
            "MODEL (columns (id (audits [not_null, unique])));\n"
            f"SELECT id, a.n + b.n AS n FROM {left} a JOIN {right} b USING (id)"
        )
    return files


def history(size: int, options: str, edition: int = 0) -> Files:
    """A model that goes on from its table. Each edition changes one row in a hundred."""
    return {
        "models/today.sql": f"SELECT range AS id, 'v' || range % 1000 AS label, "
        f"if(range % 100 = 0, {edition}, 0) AS n FROM range({size})",
        "models/result.sql": f"MODEL (unique_key [id], {options});\nFROM today",
    }


def loader(size: int) -> Files:
    return {
        "sources/feed.yml": "sources: [{name: feed, managed: true}]",
        "loaders/feed.py": "from headrace.loaders import loader\n\n\n@loader\ndef feed(ctx):\n"
        f'    for n in range({size}):\n        yield {{"id": n, "label": f"v{{n}}", "x": n / 7}}\n',
        "models/result.sql": 'SELECT count(*) AS n FROM __source("feed")',
    }


def glob(size: int, start: int = 0) -> Files:
    """A model that reads many small files outside the lake."""
    files = {f"landing/{n}.csv": f"id,n\n{n},{n % 7}\n" for n in range(start, size)}
    return files if start else files | {"models/result.sql": "FROM 'landing/*.csv'"}


def seeds(size: int) -> Files:
    rows = "id,label,day\n" + "".join(f"{n},v{n},2026-01-{n % 28 + 1:02}\n" for n in range(100))
    return {f"seeds/s{n}.csv": rows for n in range(size)}
