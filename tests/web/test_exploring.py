"""The query page, profiles, a table's history, how models ran, and the graph's further nodes."""

import csv
import io
import re

import pytest

from tests.support.pages import button, expect, link, node, stocked, visit
from tests.support.served import ENDLESS, TOKEN, ask, fetch, served
from tests.support.tls_proxy import behind_tls


@pytest.mark.lake("team")
def test_a_teams_lake_behind_a_proxy_with_tls_and_a_prefix(folder, shown, tmp_path):
    shop = stocked(folder)
    shop.load("orders", "id,shop,total\n3,west,7\n", mode="append", branch="more")
    shop.build(branch="more")
    with (
        served(shop.client, TOKEN) as url,
        behind_tls(url, tmp_path) as public,
        shown(public, "graph?branch=more&node=model:paid&tab=profile") as page,
    ):
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator('.node[data-state="fresh"]')).to_have_count(3)
        expect(page.locator(".profile td.cell")).to_have_text(["1", "3", "7", "25"])
        link(page.locator(".node-page"), "History").click()
        expect(page.locator(".tab td:nth-child(2)")).to_have_text(["3", "2"])
        expect(page.locator(".chart")).to_have_count(2)
        page.locator(".tab td:nth-child(3) a").first.click()
        expect(page.locator(".timeline")).to_contain_text(re.compile("paid.*(in part|whole: )"))
        link(page, "Compare").click()
        expect(page.locator(".counts div").first).to_have_text("1 added")
        link(page, "Tables").click()
        link(page.locator("article"), "Query").click()
        expect(page.get_by_label("SQL")).to_have_value("SELECT *\nFROM orders")
        button(page, "Run").click()
        expect(page.locator(".answer")).to_contain_text("3 rows on more")


def test_the_query_page(shop, opened):
    with opened(shop.client, "query?sql=SELECT+42") as page:
        sql, cells = page.get_by_label("SQL"), page.locator("td.cell")
        expect(sql).to_have_value("SELECT 42")
        expect(cells).to_have_count(0)  # Another site's link may fill the box, and runs nothing.
        with page.expect_response(re.compile("names.*totals")):
            page.get_by_label("On", exact=True).fill("fix/totals")
            sql.fill("")
        for typed, offered in [
            ("FROM ord", "orders"),
            (" o SELECT o.sh", "shop"),
            (", to", "total"),
        ]:
            sql.press_sequentially(typed)
            expect(page.locator("#completions li").first).to_contain_text(offered)
            sql.press("Tab")
        expect(sql).to_have_value("FROM orders o SELECT o.shop, total")
        sql.press("Control+Enter")
        expect(cells).to_have_text(["north", "11", "south", "25", "west", "7"])
        button(page, "Bars").click()
        heights = [bar.bounding_box()["height"] for bar in page.locator(".series rect").all()]
        assert [round(25 * each / heights[1]) for each in heights] == [11, 25, 7]
        with page.expect_download() as download:
            button(page, "Download CSV").click()
        assert download.value.path().read_text().splitlines()[1:3] == ['"north",11', '"south",25']

        sql.fill(ENDLESS)
        for _ in range(5):  # More than can run at once, so each must have ended on the server.
            with page.expect_request(re.compile("api/query")):
                button(page, "Run").click()
            button(page, "Stop").click()
            expect(page.get_by_role("alert")).to_have_text("Stopped.")
        sql.fill("FROM 'headrace.toml'")
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text("Only the lake's tables")


def test_only_the_page_sends_sql_and_it_only_reads(shop):
    with served(shop.client) as url:
        for headers in (
            {"Content-Type": "text/plain"},
            {"Content-Type": "application/x-www-form-urlencoded"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
            {"Host": "shop.example"},
        ):
            assert ask(url, "SELECT 1", headers).status == 403
        assert fetch(f"{url}/api/query", "OPTIONS").status == 405
        assert fetch(f"{url}/api/query", sql="SELECT 1", ref="main").status == 404
        for sql in ("DROP TABLE orders", "SELECT 1; SELECT 2", "", "\ud800", "-" * 2**20 + "-"):
            assert ask(url, sql).status == 400, sql[:30]
        many = "SELECT range AS n, if(n = 1, NULL, e'a,\"\\n') AS t, [n] AS t FROM range(1500)"
        assert len(ask(url, many).body["rows"]) == 1000
        rows = list(csv.reader(io.StringIO(ask(url, many, download=True).body.decode())))
    assert (len(rows), rows[1], rows[2]) == (1501, ["0", 'a,"\n', "[0]"], ["1", "", "[1]"])


def test_profiles_of_awkward_columns(project):
    sql = """
        SELECT range AS n, if(n < 30, NULL, n % 3 || ' ') AS "a ""b", NULL::INT AS nothing,
          [1e308, -1e308, 'nan', 'inf', n][least(n + 1, 5)] AS x, [n % 2] AS list,
          if(n = 0, 'infinity', DATE '2026-01-01' + n::INT) AS day, {'k': n} AS nested,
          to_timestamp(n) AS moment, 'ab'::BLOB AS bytes, to_days(n::INT) AS span
        FROM range(160)
    """
    project.write({"t.sql": sql, "empty.sql": "FROM t LIMIT 0"}).build()
    with served(project.client) as url:
        found, empty = (
            fetch(f"{url}/api/profile", ref="main", table=t).body for t in ("t", "empty")
        )
    n, text, nothing, x, listed, day, _, moment, *_ = found["columns"]
    assert (n["lowest"], n["highest"], n["distinct"], n["bins"]) == ("0", "159", 160, [10] * 16)
    assert (text["nulls"], text["common"]) == (30, [["0 ", 44], ["1 ", 43], ["2 ", 43]])
    assert (nothing["nulls"], nothing["lowest"], nothing["common"]) == (160, None, [])
    assert (x["bins"][0], x["bins"][8], x["bins"][15], sum(x["bins"])) == (1, 156, 1, 158)
    assert listed["common"] == [["[0]", 80], ["[1]", 80]]
    assert (day["highest"], sum(day["bins"]), moment["bins"]) == ("infinity", 159, [10] * 16)
    assert [each["distinct"] for each in empty["columns"]] == [0] * 10


def test_feeds_exports_and_how_models_ran(project, opened):
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[exports.files]\nto = "out/"\nselect = ["big"]\n',
            "sources/raw.yml": "sources:\n  - name: orders\n    from: in/*.csv\n",
            "in/1.csv": "n\n" + "".join(f"{n}\n" for n in range(200_000)),
            "models/big.sql": 'SELECT n FROM __source("orders") WHERE n > 5',
            "models/top.sql": "SELECT median(n) AS n FROM big",
        }
    ).build()
    project.write({"in/2.csv": "n\n-1\n7\n"}).build()
    with opened(project.client, "runs") as page:
        expect(page.locator('summary[data-key="model:big"]')).to_contain_text("1 row added")
        expect(page.locator('summary[data-key="model:top"]')).to_contain_text("whole: ")
        expect(page.locator(".facts")).to_contain_text("1 in part, 1 whole")
        visit(page, "graph?node=export:files")
        about = page.locator(".node-page")
        expect(about).to_contain_text(re.compile("Toout/.*Readsbig"))
        node(page, "loader:orders").click()
        expect(about).to_contain_text("Fromin/*.csv")
