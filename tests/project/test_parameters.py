import os

import pytest

import headrace

DECLARED = """
    project: {id: 1, name: shop}
    # What a run can vary.
    parameters:
        least: {type: int, default: 10}  # inclusive
        rate: {type: float, default: 2}
        label: {type: str, default: none}
        strict: {type: bool, default: false}
        token: {type: secret}
"""
STORED = "-- bauplan: materialization_strategy=REPLACE\n"


@pytest.fixture
def shop(folder):
    return folder.write({"bauplan_project.yaml": DECLARED})


def test_python_sql_and_filters_get_typed_values(shop):
    shop.write(
        {
            "a.sql": STORED
            + "SELECT unnest([5, 20, 60]) AS n, $rate AS rate, '$label' AS s -- $nope",
            "m.py": """
                @model(materialization_strategy="REPLACE")
                def m(
                    rate: Annotated[float, Parameter("rate")],
                    t=Model("a", filter="n >= $least"),
                    strict=Parameter(param_name="strict"),
                ):
                    return [{"rows": t.num_rows, "seen": repr((rate, strict))}]
            """,
        }
    ).build()
    assert shop.rows("FROM m") == [(2, "(2.0, False)")]
    assert shop.rows("FROM a LIMIT 1") == [(5, 2.0, "$label")]
    assert shop.built(parameters={"label": "unused"}) == []
    assert shop.reasons(parameters={"least": 50}) == {"m": "a parameter changed"}
    shop.run("--param", "least=50", "build", "--param", "strict=TRUE")
    assert shop.rows("FROM m") == [(1, "(2.0, True)")]


@pytest.mark.parametrize("value", ["x'; DROP TABLE a; --", "a\\\nb'", '$least __ref("a")', ""])
def test_a_value_is_never_sql(shop, value):
    shop.write({"v.sql": "-- bauplan: materialized=view\nSELECT $label AS s, 1-$least AS n"})
    shop.build(parameters={"label": value, "least": -1})
    assert shop.rows("FROM v") == [(value, 2)]


@pytest.mark.parametrize(
    ("files", "given", "expected"),
    [
        ({}, {"lest": 1}, 'no parameter "lest". Did you mean "least"?'),
        ({}, {"least": "1.5"}, '"least" is of type int'),
        ({}, {"least": True}, '"least" is of type int'),
        ({}, {"strict": "maybe"}, "true or false"),
        ({"a.sql": "SELECT\n$rat"}, {}, 'a.sql:2: The project file has no parameter "rat"'),
        ({"a.sql": "FROM $label", "none.sql": "SELECT 1"}, {}, "a.sql:1: syntax error"),
        ({"a.sql": "SELECT 1 AS $label"}, {}, "a.sql:1: syntax error"),
        (
            {
                "a.sql": "SELECT 1",
                "bauplan_project.yaml": DECLARED.replace("default: 10", "required: true"),
            },
            {},
            '"least" has no value',
        ),
        ({"a.sql": "SELECT $token"}, {"token": "x"}, "secret, which SQL cannot read"),
        (
            {
                "m.py": "@model()\ndef m(t=Model('a', filter='s = $token')): ...",
                "a.sql": "SELECT 1",
            },
            {},
            "SQL cannot read",
        ),
        (
            {"m.py": "@model()\ndef m(x=Parameter('no')): ..."},
            {},
            'm.py:6: The project file has no parameter "no"',
        ),
        (
            {"m.py": "@model()\ndef m(x: Annotated[int, Parameter('rate')]): ..."},
            {},
            "annotated int",
        ),
        ({"m.py": "@model()\ndef m(x=Parameter('token')): ..."}, {}, "HEADRACE_SECRET_TOKEN"),
        ({"bauplan_project.yaml": DECLARED.replace("10", "ten")}, {}, "bauplan_project.yaml:4:"),
        (
            {"bauplan_project.yaml": DECLARED.replace("secret", "secret, default: x")},
            {},
            "cannot have a default",
        ),
    ],
)
def test_an_unknown_or_ill_typed_parameter_is_an_error(shop, files, given, expected):
    assert expected in shop.write(files).error(parameters=given)


@pytest.mark.parametrize("way", ["variable", "option"])
def test_a_secret_reaches_only_the_function_that_asks_for_it(shop, way):
    secret = "hunter2-s3cr3t-and-more"
    shop.write(
        {
            "m.py": """
                @model(materialization_strategy="REPLACE")
                def m(token: Annotated[str, Parameter("token")], strict=Parameter("strict")):
                    import os
                    print("token", token[:-5], [name for name in os.environ if "HEADRACE_SECRET" in name])
                    assert not strict, token
                    return [{"length": len(token)}]
            """
        }
    )
    given = ["--param", f"token={secret}"] if way == "option" else []
    environment = os.environ | ({} if given else {"HEADRACE_SECRET_TOKEN": secret})
    runs = [
        shop.run("build", *given, env=environment),
        shop.run("plan", *given, env=environment),
        shop.run("build", *given, "--json", "--param", "strict=true", env=environment, code=1),
        shop.run("compile", "--dag", *given, env=environment),
        shop.run("parameter", "set", "token", secret, code=1),
        shop.run("parameter", "set", "other", secret, "--type", "secret", code=1),
        shop.run("build", "--param", "token", secret, code=2),
        shop.run("parameter", "ls", env=environment),
    ]
    assert shop.rows("FROM m") == [(len(secret),)]
    assert "[m] token *** []" in runs[0].stderr and "reads a secret" in runs[1].stdout
    assert not any(secret in done.stdout + done.stderr for done in runs)
    assert not any(secret.encode() in p.read_bytes() for p in shop.root.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    "files",
    [
        {"bauplan_project.yaml": DECLARED},
        {
            "headrace.toml": '# What a run can vary.\nname = "x"\n[parameters.least]\ntype = "int"\ndefault = 10\n'
        },
    ],
)
def test_parameter_set_edits_the_project_file_and_keeps_its_comments(folder, files):
    folder.write(files).run("parameter", "set", "least", "50")
    folder.run("parameter", "set", "below", "-3", "--type", "int")
    folder.run("parameter", "set", "code", "007", "--description", "a: b")
    folder.run("parameter", "set", "key", "--type", "secret")
    found = {p["name"]: (p["type"], p["default"]) for p in folder.json("parameter", "ls")}
    assert (
        found.items()
        >= {"least": ("int", 50), "code": ("str", "007"), "key": ("secret", None)}.items()
    )
    assert "whole number" in folder.run("parameter", "set", "least", "x", code=1).stderr
    folder.run("parameter", "rm", "least")
    with pytest.raises(headrace.HeadraceError, match="no parameter"):
        folder.client.delete_parameter("least")
    assert "# What a run can vary." in (folder.root / next(iter(files))).read_text()
