"""Finding Python models without running them, and running them in workers."""

import pytest


@pytest.mark.parametrize(
    "result",
    [
        "pa.table({'n': [1, 2], 's': ['a', None]})",
        "pa.record_batch({'n': [1, 2], 's': pa.array(['a', None]).dictionary_encode()})",
        "pa.table({'n': [1, 2], 's': ['a', None]}).to_reader(1)",
        "[{'n': 1, 's': 'a'}, {'n': 2}]",
        "__import__('pandas').DataFrame({'n': [0, 1, 2], 's': ['', 'a', None]}).query('n > 0')",
        "__import__('pandas').DataFrame({'n': [1, 2], 's': ['a', None]}).set_index('n')",
        "__import__('polars').DataFrame({'n': [1, 2], 's': ['a', None]})",
        "(pl := __import__('polars')).LazyFrame({'n': [1, 2], 's': pl.Series(['a', None], dtype=pl.Categorical)})",
        "__import__('duckdb').sql(\"SELECT unnest([1, 2])::BIGINT AS n, unnest(['a', NULL]) AS s\")",
    ],
)
def test_anything_that_exports_arrow_may_be_returned(project, result):
    project.write(
        {
            "a.py": f"""
                @model(materialization_strategy="NONE")
                def a(): return {result}
                @model()
                def seen(a=Model("a")): return [{{"schema": str(a.schema)}}]
            """,
            "twice.sql": "FROM a UNION ALL FROM a",
        }
    ).build()
    assert project.rows("FROM twice ORDER BY 1") == [(1, "a"), (1, "a"), (2, None), (2, None)]
    assert project.rows("FROM seen") == [("n: int64\ns: string",)]


def test_sql_and_python_feed_each_other_in_one_warm_worker(project):
    step = """
        @model(materialization_strategy="{}")
        def {}(t: Annotated[pa.Table, Model("{}")], /, unused=3):
            import os
            print("in", os.getppid(), end="")
            return t.append_column(f"c{{t.num_columns}}", t["n"])
    """
    project.write(
        {
            "a.sql": "SELECT range AS n FROM range(300000) ORDER BY n DESC",
            "b.py": step.format("NONE", "b", "a"),
            "c.py": step.format("REPLACE", "c", "b"),
            "d.sql": "MODEL (materialized view); FROM c",
            "statistics.py": step.format("REPLACE", "e", "d"),
        }
    ).build()
    assert project.rows("FROM e LIMIT 1") == [(299999,) * 4]
    assert project.rows("SELECT n FROM e") == [(n,) for n in reversed(range(300000))]
    assert len(project.printed()) == 3 and len(set(project.printed())) == 1


def test_compiling_runs_no_code(project):
    project.write(
        {
            "names.py": "TABLE = 'a'\nOPTIONS = ('n',)",
            "a.sql": "SELECT 1 AS n",
            "models/b.py": """
                import not_installed
                import bauplan as bp, names
                from typing import Annotated as A
                open("ran", "w")
                Input = A[pyarrow.Table, bp.Model(names.TABLE, columns=[*names.OPTIONS])]
                stored = bp.model(name="marts.renamed")

                @stored
                def b(t: Input, u: "A[object, bp.Model('a')]"): ...
            """,
        }
    )
    assert project.edges() == {("model:a", "model:renamed")}
    assert not (project.root / "ran").exists()
    error = project.error()
    assert error.startswith("models/b.py:1: renamed failed: ModuleNotFoundError")
    assert 'pip={"not_installed"' in error and "pip install not_installed" in error


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("@model(name='a' + 'b')\ndef f(): ...", [":5:", "must be a literal"]),
        ("@model(tags=[*None])\ndef f(): ...", [":5:", "not a list"]),
        ("@model(nam='a')\ndef f(): ...", [":5:", '"name"?']),
        ("@model(materialization_strategy='REPLAC')\ndef f(): ...", [":5:", '"REPLACE"?']),
        ("@model\ndef f(): ...", [":5:", "@model()"]),
        ("@model()\ndef f(\n  data): ...", [":7:", 'what "data" is']),
        ("@model()\nasync def f(): ...", [":6:", "async"]),
        ("@model()\ndef f(t=Model('a', at='x')): ...", [":6:", 'no option "at"']),
        ("@model()\ndef f(t=Model(N)): ...\nN = 'a'\nN = 'b'", [":6:", "not a constant"]),
        ("@headrace.retries(times=1)\n@model()\ndef f(): ...", [":5:", "retries"]),
        ("class A:\n  @model()\n  def f(): ...", [":7:", "top level"]),
        ("@model()\ndef f() -> Undefined: ...", [":6:", "not a TableSchema"]),
        ("@python('3.11')\ndef f(): ...", [":6:", "needs @model"]),
        (
            "class S(TableSchema):\n  a: Annotated[Any, headrace.TableFeild()]\n@model()\ndef f() -> Annotated[pa.Table, S] | None: ...",
            [":6:", "TableFeild"],
        ),
        ("x = 1\n@headrace.model()\ndef f(): ...", [":2:", "import headrace"]),
    ],
)
def test_a_declaration_that_cannot_be_read_is_an_error_at_its_line(project, code, expected):
    [problem] = project.write({"m.py": code}).problems()
    assert all(part in problem for part in expected), problem


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "return helper(0)",
            ["m.py:8: a failed: ZeroDivisionError", "m.py:7 in a: return helper(0)"],
        ),
        ("return None", ["m.py:6:", "returned None, not a table"]),
        ("return {'n': [1]}", ["m.py:6:", "dict, not a table"]),
        ("return pa.chunked_array([[1]])", ["m.py:6:", "not a table"]),
        ("return []", ["m.py:6:", "no columns"]),
        ("return [{'n': 1}, {'n': 'x'}]", ["m.py:6:", '"n"']),
        ("return [{'n': 1, 'N': 2}]", ["m.py:6:", "two columns"]),
        ("return pa.table({'d': pa.array([1001], pa.duration('ns'))})", ['"d" cannot be kept']),
        (
            "return pa.table({'d': pa.array([[(1, 1, 1)]], pa.list_(pa.month_day_nano_interval()))})",
            ["cannot be kept"],
        ),
        ("return pa.table({'d': pa.array([1], pa.date64())})", ['"d" cannot be kept']),
        ("return [{'d': __import__('decimal').Decimal('1e-45')}]", ['"d" cannot be kept']),
        ("return [{'n': 2.5}, {'n': True}]", ['"n"', "booleans"]),
        (
            "from datetime import date, datetime; return [{'d': date.min}, {'d': datetime.max}]",
            ['"d"', "mixes dates"],
        ),
        ("return [{'s': {'a': 1, 'A': 2}}]", ["two columns"]),
        ("raise ValueError('\\udcff')", ["m.py:7:", "ValueError"]),
        ("raise SystemExit(0)", ["m.py:7:", "exit(0)"]),
        ("input()", ["m.py:7:", "EOFError"]),
        ("import os; os._exit(3)", ["m.py:6:", "exited with code 3"]),
        ("import os; os.kill(os.getpid(), 9)", ["m.py:6:", "SIGKILL"]),
        ("import os, time; os._exit(1) if os.fork() else time.sleep(600)", ["exited with code 1"]),
        ("import ctypes; ctypes.string_at(0)", ["m.py:6:", "SIGSEGV"]),
    ],
)
def test_a_model_that_fails_gives_one_message(project, body, expected):
    project.write(
        {"m.py": f"@model()\ndef a():\n    {body}\ndef helper(n): return 1 / n", "b.sql": "FROM a"}
    )
    [error] = project.failure().errors
    assert all(part in error for part in expected), error
    assert "headrace/" not in error


def test_models_do_not_see_each_others_state(project):
    project.write(
        {
            "state.py": "seen = []",
            "m.py": """
                import os, headrace, state
                @headrace.model()
                def a():
                    import decimal, duckdb, pandas
                    decimal.getcontext().prec = 3
                    duckdb.sql("CREATE TABLE left_over AS SELECT 1")
                    pandas.set_option("display.precision", 1)
                    state.seen.append(1)
                    os.environ["LEAK"] = "1"
                    os.chdir("/")
                    return [{"n": 1}]
                @headrace.model()
                def b(a=headrace.Model("a")):
                    import decimal, duckdb, pandas
                    assert decimal.getcontext().prec == 28 and not duckdb.sql("SHOW TABLES").fetchall()
                    assert pandas.get_option("display.precision") == 6
                    return [{"n": len(state.seen), "env": os.getenv("LEAK"), "cwd": os.getcwd()}]
            """,
        }
    ).build()
    assert project.rows("FROM b") == [(0, None, str(project.root))]
    assert not list(project.root.glob("__pycache__"))


def test_output_of_every_kind_is_shown_under_the_models_name(project):
    body = "import os, sys; print('é' * 100000); print('err', file=sys.stderr); os.write(1, b'raw \\xff\\n')"
    project.write({"m.py": f"@model()\ndef a():\n    {body}\n    return [{{'n': 1}}]"})
    done = project.run("build", "--json")
    assert [line for line in done.stderr.splitlines() if line.startswith("[a] ")] == [
        "[a] " + "é" * 100000,
        "[a] err",
        "[a] raw \ufffd",
    ]
    assert done.stdout.startswith("{")
