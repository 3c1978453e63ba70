"""Which lake a dbt build writes to, when its files appear, and what it says of itself."""

import subprocess

import pytest

import headrace


def profile(default, **paths):
    outputs = ", ".join(f"{name}: {{type: duckdb, path: '{p}'}}" for name, p in paths.items())
    return {"profiles.yml": f"shop: {{target: {default}, outputs: {{{outputs}}}}}"}


def test_a_targets_lake_depends_on_no_other_target_and_outlasts_git_clean(dbt):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=dbt.root, check=True, capture_output=True)

    def built_by(target):
        return headrace.Client(dbt.root, target=target).query("from m").columns[0].to_pylist()

    git("init")
    dbt.write({"models/m.sql": "select '{{ target.name }}'"})
    dbt.write(profile("prod", prod="shop.duckdb")).build()
    dbt.write(profile("dev", dev="dev/shop.duckdb", same="./shop.duckdb", prod="shop.duckdb"))
    dbt.build()
    git("add", ".")
    git("clean", "-xfd")
    assert [built_by(each) for each in ("dev", "prod", "same")] == [["dev"], ["prod"], ["prod"]]
    assert (dbt.root / ".headrace-db-shop").is_dir()


@pytest.mark.parametrize("location", ["out/a.csv", "out/*.csv"])
def test_an_external_file_appears_only_after_a_commit_on_main(dbt, location):
    table = f"{{name: a, meta: {{external_location: '{location}'}}}}"
    dbt.write(
        {
            "models/a.sql": "{{ config(materialized='external', location='out/a.csv') }}select 1 n",
            "models/s.yml": f"sources: [{{name: files, tables: [{table}]}}]",
            "models/v.sql": "-- {{ ref('a') }}\nselect n from {{ source('files', 'a') }}",
            "tests/small.sql": "from {{ ref('v') }} where n = 2",
        }
    ).build()
    file = dbt.root / "out/a.csv"
    dbt.edit("models/a.sql", "1 n", "2 n")
    dbt.failure()
    dbt.edit("models/a.sql", "2 n", "3 n")
    dbt.client.create_branch("trial")
    dbt.build(branch="trial")
    assert dbt.rows("select n from v", ref="trial") == [(3,)]
    assert file.read_text() == "n\n1\n"
    dbt.build()
    assert file.read_text() == "n\n3\n"
    assert dbt.rows("select n from v") == [(3,)]
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(("option", "kept"), [("overwrite", [2]), ("overwrite_or_ignore", [1, 2])])
def test_an_external_folder_keeps_the_files_that_its_options_say(dbt, option, kept):
    options = {"partition_by": "p", option: True}
    model = f"{{{{ config(materialized='external', options={options}) }}}}select 1 p, 0 n"
    dbt.write({"models/a.sql": model}).build()
    dbt.edit("models/a.sql", "1 p", "2 p")
    dbt.build()
    assert dbt.rows("select p from a order by p") == [(p,) for p in kept]
    found = sorted(file.parent.name for file in (dbt.root / "a").rglob("*.parquet"))
    assert found == [f"p={p}" for p in kept]


def test_a_wrong_argument_is_reported_with_the_macros_name(dbt):
    macro = "{% macro cents(x) %}{{ x }}{% endmacro %}"
    dbt.write({"macros/m.sql": macro, "models/a.sql": "select {{ cents(y=1) }}"})
    assert "macro 'cents' takes no keyword argument 'y'" in dbt.problems()[0]


def test_an_incremental_models_second_build_does_not_blame_its_code(dbt):
    dbt.write({"models/a.sql": "{{ config(materialized='incremental') }}select 1 n"}).build()
    assert [node.reason for node in dbt.build().nodes] == ["it now builds on its table"]
