"""Hooks, providers, and Python that writes with statements."""

import pytest

LOG = "CREATE TABLE IF NOT EXISTS log (what VARCHAR)"
HOOKS = """
    from headrace.hooks import hook
    from headrace.refs import model

    @hook(reads=model("z"))
    def note(ctx, what, **more):
        [(total,)] = ctx.query(f"SELECT sum(id) FROM {ctx.relation(model('z'))}")
        line = f"{what} {ctx.phase}[{ctx.hook_index}] {ctx.destination.qualified} {total!r} {more}"
        ctx.connection.execute("INSERT INTO log VALUES (?)", [line])

    @hook(name="stop")
    def skip_it(context):
        return context.skip(reason="not today")
"""


def log(project, table="main.log"):
    return [what for (what,) in project.rows(f"FROM {table}")]


def test_hooks_run_in_order_on_every_build_and_a_failure_publishes_nothing(sqlbuild):
    sqlbuild.write(
        {
            "hooks/python/notes.py": HOOKS,
            "models/_sqlbuild/hooks/sql/record.sql": """
                HOOK (description "Record");
                INSERT INTO @into SELECT concat_ws(' ', @'who', @'more', @py.counted(), 'a@b.c')
                FROM __source("numbers")
            """,
            "models/_sqlbuild/_macros/python/m.py": "def counted(): return 'count(*)'",
            "sources/numbers.yml": "sources: [{name: numbers, expression: FROM range(3)}]",
            "models/z.sql": "SELECT 7 AS id",
            "models/a.sql": f"""
                MODEL (
                  columns (id (audits [unique])),
                  pre_hooks [inline_sql("{LOG}"), inline_sql("CREATE MACRO twice(x) AS 2 * x")],
                  post_hooks [
                    sql("record", into: log, who:"O'Brien @@CTX:destination.qualified", more: [1, x]),
                    python("note", what: "@@CTX:run.id ${{x}}", n: 1.5),
                    inline_sql("INSERT INTO @@CTX:destination.schema.a VALUES (3)"),
                  ],
                );
                SELECT twice(1) AS id
            """,
            "models/b.sql": 'SELECT sum(id) AS total FROM __ref("a")',
        }
    )
    once = ["O'Brien dev.a 1 x 3 a@b.c", "@@CTX:run.id ${x} post_hooks[1] dev.a 7 {'n': 1.5}"]
    sqlbuild.build()
    assert "b" not in sqlbuild.built()
    assert log(sqlbuild) == once * 2
    assert sqlbuild.rows("FROM dev.b") == [(5,)]
    assert sqlbuild.built(select="a") == ["a"]
    sqlbuild.edit("models/a.sql", "VALUES (3)", "VALUES (2)")
    assert "unique" in sqlbuild.error()
    sqlbuild.edit("models/a.sql", "VALUES (2)", "VALUES (nope)")
    assert "post_hooks[2] inline_sql" in sqlbuild.error()


def test_a_skip_stops_the_readers_and_fails_nothing(project):
    project.write(
        {
            "hooks/python/notes.py": HOOKS,
            "models/before.sql": 'MODEL (pre_hooks [python("stop")]); SELECT 1 AS id',
            "models/later.sql": """
                MODEL (post_hooks [python("stop"), inline_sql("FROM nope")], columns (id (audits [unique])));
                SELECT 1 AS id
            """,
            "models/x.sql": "MODEL (columns (id (audits [unique]))); FROM before",
            "models/y.sql": "FROM later JOIN z USING (id)",
            "models/z.sql": "SELECT 7 AS id",
        }
    )
    assert project.built() == ["later", "z"]
    assert project.tables() == ["public.later", "public.z"]
    project.edit("models/later.sql", "1 AS id", "1 AS id FROM range(2)")
    assert "unique" in project.error()


def test_mistakes_in_hooks_are_found_by_compiling(project):
    mistakes = {
        '"SELECT 1"': "This is no hook",
        'sql("recrod")': 'Did you mean "record"',
        'sql("record")': 'needs the argument "x"',
        'sql("record", x: 1, y: 2)': "no use for y",
        'sql("record", x 1)': "a name and a colon",
        'sql("theirs")': "belongs to models/other/",
        'python("note")': 'needs the argument "what"',
        'python("stop", loud: true)': 'takes no argument "loud"',
        'inline_sql("FROM @@CTX:destination.tabel")': 'Did you mean "destination.table"',
        "inline_sql('FROM __ref(\"z\")')": "waits for that model",
    }
    project.write(
        {
            "hooks/python/notes.py": HOOKS,
            "hooks/sql/record.sql": "HOOK (); SELECT @x",
            "models/other/_sqlbuild/_hooks/sql/theirs.sql": "HOOK (); SELECT 1",
            "models/z.sql": "FROM m9",
            **{
                f"models/m{i}.sql": f"MODEL (post_hooks [{call}]); SELECT 1 AS id"
                for i, call in enumerate(mistakes)
            },
        }
    )
    found = project.problems()
    assert len(found) == len(mistakes)
    for number, (problem, said) in enumerate(zip(found, mistakes.values(), strict=True)):
        assert problem.startswith(f"models/m{number}.sql:1") and said in problem


def test_providers_are_set_up_when_used_and_torn_down_after_a_failure(project, monkeypatch):
    project.write(
        {
            "providers/chat.py": """
                from sqlbuild.providers import Provider

                class ChatRoom(Provider):
                    chat_name: str
                    chat_port: int = 1

                    def setup(self, ctx):
                        self.lines = []

                    def teardown(self):
                        print(self.chat_name, *self.lines)
            """,
            "hooks/python/tell.py": """
                from headrace.hooks import hook

                @hook
                def tell(ctx):
                    ctx.providers.chat_room.lines.append(ctx.model_name)
            """,
            "tasks/done.py": """
                from headrace.tasks import task
                from providers.chat import ChatRoom

                @task
                def done(ctx, chat_room: ChatRoom):
                    assert isinstance(chat_room, ChatRoom) and chat_room is ctx.providers.chat_room
                    chat_room.lines.append("done")
                    raise OSError("late")
            """,
            "models/a.sql": 'MODEL (post_hooks [python("tell")]); SELECT 1 AS id',
        }
    )
    monkeypatch.setenv("CHAT_PORT", "hush-hush")
    [problem] = project.problems()
    assert "chat_name: Field required" in problem and "chat_port" in problem
    assert "hush" not in problem
    monkeypatch.setenv("CHAT_PORT", "2")
    monkeypatch.setenv("CHAT_NAME", "ops")
    with pytest.raises(Exception, match="late"):
        project.build()
    assert project.printed() == ["ops a", "ops done"]


def test_loaders_and_tasks_write_with_statements_on_their_branch(project):
    project.write(
        {
            "sources/raw.yml": "sources: [{name: raw, managed: true}]",
            "python/nodes.py": f"""
                from datetime import date
                from headrace.checks import check
                from headrace.factories import factory
                from headrace.loaders import loader
                from headrace.refs import model
                from headrace.retries import RetryPolicy
                from headrace.tasks import task

                attempts = []

                @loader(retry=RetryPolicy(initial_delay_seconds=0))
                def raw(ctx):
                    ctx.execute_sql(f"CREATE TABLE IF NOT EXISTS {{ctx.destination}} (day DATE)")
                    insert = f"INSERT INTO {{ctx.destination}}"
                    ctx.connection.executemany(f"{{insert}} VALUES (?)", [[date(2026, 1, 1)], [None]])
                    ctx.connection.register("more", [{{"day": date(2026, 1, 2)}}])
                    ctx.execute_sql(f"{{insert}} FROM more")
                    attempts.append(1)
                    assert len(attempts) == 2

                def counter(name):
                    @task(name=name, depends_on=model("m"), branches="*")
                    def count(ctx):
                        ctx.execute_sql("{LOG}")
                        ctx.execute_sql(f"INSERT INTO log SELECT n FROM {{ctx.relation(model('m'))}}")
                    return count

                @factory
                def counters():
                    tasks = [counter("one"), counter("two")]

                    @check(depends_on=tasks)
                    def both(ctx):
                        return ctx.query("SELECT count(*) % 2 = 0 FROM log").fetchone()[0]

                    return [*tasks, both]
            """,
            "models/m.sql": 'SELECT count(*) AS n FROM __source("raw")',
        }
    )
    assert project.build().commit == project.tip()
    project.client.create_branch("dev")
    project.build(branch="dev")
    assert log(project, "log") == ["3", "3"]
    assert log(project, "public__dev.log") == ["3", "3", "6", "6"]
    project.edit("python/nodes.py", "INSERT INTO log SELECT n", "INSERT INTO m SELECT n")
    with pytest.raises(Exception, match="belongs to a model or a loader"):
        project.build()
    assert project.rows("FROM m") == [(6,)]
    project.edit("python/nodes.py", "assert len(attempts) == 2", "return [{'day': None}]")
    assert "--discard" in project.error()


def test_a_materialization_writes_its_table_and_audits_its_staging(sqlbuild):
    sqlbuild.write(
        {
            "materializations/by_key.py": """
                from sqlbuild.executor.custom.models import MaterializationResult

                def materialize(ctx):
                    adapter, staging = ctx.adapter, ctx.qualify_in_destination_schema("staging")
                    sql = ctx.sql.replace("@@@low", str(ctx.config["low"]))
                    adapter.create_table_as(connection=ctx.connection, destination=staging, sql=sql)
                    audits = ctx.run_audits(staging)
                    assert ctx.config["run"] == f"in {ctx.run_id}"
                    assert [a.audit_name for a in audits if a.outcome == "insufficient"] == ["mean"]
                    found = [(f.kind.value, f.column_name) for f in ctx.schema_findings]
                    ctx.log(f"{ctx.is_first_run} {ctx.query_changed} {found}")
                    if any(each.outcome == "error" for each in audits):
                        return MaterializationResult(ctx.destination, True, "bad", (), audits)
                    ctx.execute_sql(
                        f"CREATE TABLE IF NOT EXISTS {ctx.destination} "
                        "(id BIGINT PRIMARY KEY, seen INT DEFAULT 7)"
                    )
                    ctx.execute_sql(f"INSERT OR IGNORE INTO {ctx.destination} (id) FROM {staging}")
                    adapter.merge(
                        destination=ctx.destination,
                        sql="SELECT 2 AS id, 8 AS seen",
                        unique_key=ctx.unique_key,
                    )
                    return MaterializationResult(ctx.destination, cleanup_relations=[staging])
            """,
            "sources/numbers.yml": "sources: [{name: numbers, expression: FROM range(4)}]",
            "audits/generic/mean.sql": """
                AUDIT (evaluation measurement, value v, sample_count n);
                MEASURE (SELECT avg(id) AS v, count(*) AS n FROM @relation);
            """,
            "models/m.sql": """
                MODEL (
                  materialized by_key, unique_key [id], placeholders (low "0"),
                  config (low 2, run "in ${CTX:run.id}"),
                  audits [mean (minimum_samples 100, thresholds (error (above 0)))],
                  columns (id (audits [not_null])),
                );
                SELECT range AS id FROM __source("numbers") WHERE id >= @@@low
            """,
            "models/reader.sql": 'SELECT count(*) AS n FROM __ref("m")',
            "tests/unit/m.sql": """
                TEST ();
                WITH __source__numbers AS (SELECT 1 AS range), __expected__m AS (SELECT 1 AS id)
                SELECT 1
            """,
        }
    )
    first = sqlbuild.build().commit
    assert sqlbuild.built() == ["m"] and sqlbuild.tip() == first
    sqlbuild.edit("models/m.sql", "low 2", "low 1")
    sqlbuild.build()
    assert sqlbuild.rows("FROM dev.m ORDER BY id") == [(1, 7), (2, 8), (3, 7)]
    assert sqlbuild.tables() == ["dev.m", "dev.reader"]
    assert len(sqlbuild.client.show("m").rows) == 4
    sqlbuild.edit("models/m.sql", "range AS id", "nullif(range, 3) AS id")
    sqlbuild.edit("models/m.sql", "WHERE id", "WHERE range")
    assert "bad\nAudit not_null failed" in sqlbuild.error()
    said = sqlbuild.printed()
    assert (said[0], said[-1]) == ("True False []", "False True [('column_removed', 'seen')]")


def test_incremental_models_keep_their_records_when_hooks_change_their_tables(project):
    mark = "post_hooks [inline_sql(\"UPDATE @@CTX:destination.qualified SET note = 'seen'\")]"
    empty = 'pre_hooks [inline_sql("DROP TABLE IF EXISTS @@CTX:destination.qualified")]'
    append = "materialized incremental, incremental_strategy append"
    project.write(
        {
            "models/added.sql": f"MODEL ({append}, {mark}); SELECT n, '' AS note FROM days",
            "models/anew.sql": f"MODEL ({append}, {empty}); SELECT n FROM days",
            "models/months.sql": f"""
                MODEL (
                  materialized incremental, incremental_strategy delete_insert, {mark},
                  cursor month, cursor_type timestamp, cursor_inputs (days day),
                );
                SELECT date_trunc('month', day) AS month, sum(n) AS n, '' AS note FROM days GROUP BY 1
            """,
        }
    )
    for day in (1, 2, 3):
        project.load(
            "days", f"day,n\n2026-03-0{day},{day}\n", mode="replace" if day > 1 else "create"
        )
        project.build()
    project.build()
    assert project.build().published == ()
    assert project.rows("FROM added ORDER BY n") == [(1, "seen"), (2, "seen"), (3, "seen")]
    assert project.rows("FROM anew") == [(3,)]
    assert project.rows("SELECT n, note FROM months") == [(6, "seen")]


def test_a_model_sees_what_its_pre_hook_did_to_its_source(project):
    project.load("raw", "n\n1\n2\n3\n")
    trim = 'DELETE FROM __source("raw") WHERE n = (SELECT max(n) FROM __source("raw"))'
    project.write(
        {
            "sources/raw.yml": "sources: [{name: raw, table: raw}]",
            "models/m.sql": f"""
                MODEL (pre_hooks [inline_sql('{trim}')]); SELECT sum(n) AS n FROM __source("raw")
            """,
        }
    )
    for total in (3, 1):
        project.build()
        assert project.rows("FROM m") == [(total,)]


def test_show_runs_no_python_hook_and_a_named_hooks_fault_has_its_own_place(project):
    project.write(
        {
            "hooks/python/h.py": """
                from headrace.hooks import hook

                @hook
                def page(ctx):
                    raise RuntimeError("paged")
            """,
            "hooks/sql/n.sql": "HOOK ();\n\nINSERT INTO nowhere VALUES (1)",
            "models/up.sql": 'MODEL (pre_hooks [python("page")]); SELECT 1 AS n',
            "models/m.sql": 'MODEL (post_hooks [python("page")]); FROM up',
        }
    )
    assert list(project.client.show("m").rows) == [("1",)]
    project.write({"models/up.sql": 'MODEL (pre_hooks [sql("n")]); SELECT 1 AS n'})
    assert project.error().startswith("hooks/sql/n.sql:3:")
    project.write({"hooks/sql/n.sql": "HOOK ();"})
    assert project.error() == "hooks/sql/n.sql:1: This hook has no SQL."
