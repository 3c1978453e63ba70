"""The report for a pull request, as a Markdown parser reads it."""

import json

from markdown_it import MarkdownIt

from headrace.core.names import literal
from tests.support.terminal import invoke

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PRICES = "MODEL (columns (id (audits [unique]), price (audits [not_null (severity warn)])));\n"


def test_it_shows_only_the_branchs_own_changes_and_their_effects(project):
    project.write(
        {
            "prices.sql": f"{PRICES}FROM (VALUES (1, 10), (2, 20)) t(id, price)",
            "ids.sql": "SELECT min(id) AS id FROM prices",
            "total.sql": "SELECT sum(price) AS total FROM prices",
            "doubled.sql": "SELECT total * 2 AS doubled FROM total",
        }
    ).build()
    project.edit("prices.sql", "(2, 20)", "(2, 25), (3, NULL)")
    project.write({"fresh.sql": "SELECT 1 AS one"}).build(branch="pr", exclude="doubled")
    project.load("later", "n\n1\n")
    report = project.client.diff_report("main...pr")
    changes = {each.table.removeprefix("public."): each for each in report.difference.tables}
    assert changes.keys() - {"ids"} == {"fresh", "prices", "total"}
    assert changes["prices"].rows.changed_cells.rows == (("2", "price", "20", "25"),)
    assert [(each.table, each.effect) for each in report.downstream] == [
        ("public.doubled", "stale"),
        ("public.ids", "unchanged"),
        ("public.total", "changed"),
    ]
    for part in (
        "| `public.prices` | changed | 2 → 3 | 1 | 0 | 1 |",
        "passed. Checks: 1 passed, 1 warned.",
        "| `one` |  | `INTEGER` |",
        "<summary>1 row added</summary>\n\n| `one` |\n|---|\n| `1` |",
        "Rows are paired by `id`.",
    ):
        assert part in report.markdown
    printed = invoke(project.root, "diff", "main...pr", "--format", "markdown", "--json")
    assert json.loads(printed)["markdown"] == report.markdown
    assert "`25`" not in project.client.diff_report("main...pr", samples=0).markdown
    assert "both sides" in invoke(project.root, "diff", "main...pr", "pr", code=1)
    assert "No build has run" in project.client.diff_report("pr...").markdown

    project.edit("prices.sql", "(3, NULL)", "(2, NULL)")
    project.failure(branch="pr")
    assert "**failed**. Checks: 1 failed" in project.client.diff_report("main...pr").markdown


def test_neither_a_rename_nor_an_option_hides_a_change(project):
    merging = "materialized incremental, incremental_strategy merge, unique_key [id]"
    rows = "FROM (VALUES (1, 10), (2, {})) t(id, {})".format
    project.write(
        {
            "old.sql": f"MODEL ({merging});\n{rows(20, 'price')}",
            "quiet.sql": rows(20, "price"),
        }
    ).build()
    renames = "migrate_from old, columns (cost (renamed_from price))"
    project.write(
        {
            "new.sql": f"MODEL ({merging}, {renames});\n{rows(25, 'cost')}",
            "old.sql": "MODEL (materialized view);\nFROM new",
            "quiet.sql": f"MODEL (row_diff_exclude_columns [price]);\n{rows(0, 'price')}",
        }
    ).build(branch="pr")
    text = project.client.diff_report("main...pr").markdown
    for part in (
        "## Tables: 1 renamed, 1 added, 1 with the same rows",
        "| `public.old` → `public.new` | renamed | 2 → 2 | 0 | 0 | 1 |",
        "| `public.old` | added | view |",
        "| `price` → `cost` | `INTEGER` | `INTEGER` |",
        "| `2` | `cost` | `20` | `25` |",
        "Left out: `price`.",
    ):
        assert part in text
    assert "main...pr" in invoke(project.root, "diff", "main..pr", code=1)


def test_a_diff_follows_tables_that_swap_or_pass_on_their_names(project):
    for name, rows in (("a", "1"), ("b", "2\n3"), ("c", "4")):
        project.load(name, f"n\n{rows}\n")
    client = project.client
    client.create_tag("before")
    for old, new in ("ax", "ba", "xb", "cx", "xd"):
        client.rename_table(old, new)
    changes = client.diff("before", rows=True).tables
    assert [(c.renamed_from, c.table, c.rows.differ) for c in changes] == [
        (f"public.{old}", f"public.{new}", False) for old, new in ("ba", "ab", "cd")
    ]
    printed = invoke(project.root, "diff", "before", "--table", "c")
    assert printed == "renamed  public.c -> public.d (1 -> 1 row)\n"
    client.create_tag("after")
    project.load("d", "n\n5\n", mode="append")
    project.load("c", "n\n6\n")
    later = client.diff("after").tables
    assert [(c.status, c.renamed_from) for c in later] == [("added", None), ("changed", None)]


def test_users_text_stays_text(project):
    values = ["a|b", "a\\|b", "\\", "`", "`` x ```", "<img src=x>", "</details>", "@ana #1"]
    values += ["[a](b)", "![a](b)", "**a** $x$ :x:", "&amp;", "```\n# a"]
    rows = ", ".join(f"({literal(value)})" for value in values)
    view = "MODEL (materialized view);\nSELECT '{}' AS v"
    project.write({"t.sql": "SELECT '' AS \"<b>|`\" LIMIT 0", "v.sql": view.format("")}).build()
    project.write({"t.sql": f'FROM (VALUES {rows}) t("<b>|`")', "v.sql": view.format("\n```\n<i>")})
    project.build(branch="pr")
    blocks = PARSER.parse(project.client.diff_report("main", "pr", samples=50).markdown)
    inline = [child for block in blocks for child in block.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    spans = {child.content for child in inline if child.type == "code_inline"}
    assert {*values[:-1], "'```\\n# a'", "<b>|`"} <= spans
    html = "".join(block.content for block in blocks if block.type == "html_block")
    assert "<i>" not in html and html.count("<details>") == html.count("</details>") == 3


def test_it_fits_a_comment(project):
    def models(n):
        cells = ", ".join(f"repeat('é', 500) || (range + {n}) AS c{i}" for i in range(20))
        return {f"m{i}.sql": f"SELECT {cells} FROM range({3 * i + 1})" for i in range(5)}

    project.write(models(0)).build()
    project.write(models(100)).build(branch="pr")
    text = project.client.diff_report("main...pr").markdown
    assert 20_000 < len(text.encode()) <= 60_000 and "No room for" in text
    assert text.count("| changed |") == 5 and text.count("<details>") == text.count("</details>")
