"""`headrace serve`: the command, what the server refuses, and the page in a real browser."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import headrace
from tests.support.pages import expect, link, node, stocked, visit
from tests.support.projects import COMMAND
from tests.support.served import ENDLESS, TOKEN, ask, fetch, served
from tests.support.servers import ESCAPED_PASSWORD, PASSWORD

HTML = "<img src=x onerror=alert(1)>"


def settled(url):
    while not (body := fetch(f"{url}/api/graph").body)["settled"]:
        time.sleep(0.05)
    return body


def test_the_command_serves_until_it_is_stopped(shop):
    command = [*COMMAND, "serve", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = os.environ | {"HEADRACE_SERVE_TOKEN": TOKEN}
    with (
        ThreadPoolExecutor() as threads,
        subprocess.Popen(command, cwd=shop.root, env=environment, **pipes) as process,
    ):
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert fetch(f"{url}/api/status").status == 401
            signed = {"Authorization": f"Bearer {TOKEN}"}
            assert fetch(f"{url}/api/status", headers=signed).body["branch"] == "main"
            threads.submit(ask, url, ENDLESS, signed)  # It is still running at the signal.
            assert ask(url, "SELECT 1", signed).body["rows"] == [["1"]]
        finally:
            process.send_signal(signal.SIGTERM)
        printed = process.stdout.read()
    assert process.returncode == 0
    assert f"{url}/iceberg" in printed and TOKEN not in printed and "Traceback" not in printed


def test_the_command_says_why_it_cannot_serve(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} is taken" in shop.run("serve", "--port", port, code=1).stderr
        open_to_all = shop.run("serve", "--port", port, "--host", "0.0.0.0", code=1)
    assert "HEADRACE_SERVE_TOKEN" in open_to_all.stderr
    without = "import sys; sys.modules['uvicorn'] = None; from headrace.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "serve"], capture_output=True, text=True)
    assert done.returncode == 1 and "uvicorn>=" in done.stderr


def test_only_reads_from_this_machine_get_through(shop):
    with served(shop.client) as url:
        for path in ("/", "/api/status", "/iceberg/v1/config"):
            for host, status in {
                "localhost:9": 200,
                "[::1]:9": 200,
                "shop.example": 403,
                "localhost.example": 403,
                "127.0.0.1.example:80": 403,
            }.items():
                assert fetch(url + path, headers={"Host": host}).status == status
        assert fetch(f"{url}/api/status", headers={"Sec-Fetch-Site": "cross-site"}).status == 403
        assert {fetch(f"{url}/api/runs", verb).status for verb in ("POST", "PUT", "DELETE")} == {
            405
        }
        assert fetch(f"{url}/static/../server.py").status == 404
        page = fetch(url, "HEAD")
        assert page.status == 200
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_with_a_token_any_host_gets_only_the_page_without_it(shop):
    """So a name that another site points at this server gains that site nothing."""
    host = {"Host": "shop.example"}
    signed = host | {"Authorization": f"Bearer {TOKEN}"}
    with served(shop.client, TOKEN) as url:
        assert fetch(url, headers=host).status == 200
        for path in ("/api/status", "/api", "//api/status", "/iceberg/v1/config"):
            assert fetch(url + path, headers=host).status == 401
        assert fetch(f"{url}/static/../api/status", headers=host).status == 404
        assert ask(url, "SELECT 1", host).status == 401
        assert "set-cookie" not in ask(url, "SELECT 1", signed).headers
        assert ask(url, "SELECT 1", signed | {"Sec-Fetch-Site": "cross-site"}).status == 403


def test_names_never_become_sql(shop):
    sides = {"before": "main", "after": "fix/totals"}
    with served(shop.client) as url:
        settled(url)
        for path, parameters in [
            ("rows", {"ref": "main", "table": 'orders" UNION SELECT 42 --'}),
            ("rows", {"ref": "main", "table": "(SELECT 42)"}),
            ("rows", {"ref": "main", "table": "duckdb_settings"}),
            ("rows", {"ref": "main'; SELECT 42", "table": "orders"}),
            ("rows", {"ref": "main"}),
            ("diff", sides | {"table": "orders", "key": "id + 42"}),
            ("lineage", {"id": "model:paid", "column": "42"}),
            ("sample", {"ref": "main", "id": "SELECT 42"}),
            ("node", {"id": "../headrace.toml"}),
            ("commits", {"ref": "main", "limit": "-1"}),
        ]:
            reply = fetch(f"{url}/api/{path}", **parameters)
            assert reply.status in (400, 404) and list(reply.body) == ["error"], parameters


def test_a_shared_lake_is_served_without_its_password(project, postgres, s3):
    address = postgres.address()
    project.client = headrace.Client(project.root, lake=address)
    with served(project.client) as url:
        answers = [fetch(f"{url}/api/{path}", ref="main") for path in ("status", "tables")]
        answers += [fetch(f"{url}/iceberg/v1/config"), settled(url)]
        assert "postgresql://tester@" in answers[0].body["lake_error"]
        project.client.init_lake(data=s3.url)
        project.load("orders", "id\n1\n")
        table = fetch(f"{url}/iceberg/v1/main/namespaces/public/tables/orders").body
    assert table["metadata"]["location"].startswith(s3.url)
    assert not any(word in str([*answers, table]) for word in (PASSWORD, ESCAPED_PASSWORD))


def test_a_secret_of_the_environment_is_in_no_problem_and_no_cache(project, monkeypatch, tmp_path):
    monkeypatch.setenv("API_KEY", "hunter2hunter2")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    project.write({"a.sql": "FROM read_csv('@@ENV:API_KEY.csv')"}).client.compile()
    with served(project.write({"b.sql": 'SELECT "@@ENV:API_KEY"'}).client) as url:
        said = str(settled(url))
    assert said.count("***") == 2 and "hunter2" not in said + project.error()
    assert not any(b"hunter2" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_a_source_and_a_model_of_one_name_are_told_apart(project):
    project.write(
        {
            "sources/raw.yml": "sources:\n  - name: orders\n    schema: raw\n    table: orders\n",
            "models/orders.sql": 'SELECT id AS "Order Id" FROM __source("orders")',
            "models/direct.sql": "SELECT id FROM raw.orders",
        }
    ).load("raw.orders", "id\n1\n")
    overview = project.client.overview()
    trace = overview.trace("source:orders", "ID")
    assert [(k.from_id, k.to_id, k.to_column) for k in trace.links] == [
        ("source:orders", "model:direct", "id"),
        ("source:orders", "model:orders", "Order Id"),
    ]
    assert trace.complete and not overview.trace("source:orders", "id", seconds=0).complete
    assert overview.select("model:orders") == ["model:orders"]


def test_rows_that_no_table_holds_are_computed_and_not_kept(project, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2hunter2")
    sources = """
        sources:
          - name: raw
            expression: FROM 'raw.csv'
            columns: [{name: n, type: SMALLINT, audits: [not_null]}]
          - name: keyed
            expression: SELECT '@@ENV:API_KEY'::INT AS n
    """
    twice = 'MODEL (materialized none);\nSELECT 2 * n AS n FROM __source("raw") WHERE n > 0'
    python = '@model(materialization_strategy="NONE")\ndef py(t=Model("twice")):\n    return t\n'
    project.write({"sources/raw.yml": sources, "raw.csv": "n,m\n1,a\n2,b\n,c\n", "py.py": python})
    project.write({"twice.sql": twice, "last.sql": "MODEL (materialized none);\nFROM py"})
    nodes, edges, overview = project.client.overviews()
    assert nodes.nodes.keys() == edges.nodes.keys() and not nodes.dag["edges"]
    sample = partial(project.client.sample, overview, limit=2)
    assert (sample("source:raw").types[0], sample("source:raw").complete) == ("SMALLINT", False)
    assert sample("model:twice").rows == (("2",), ("4",))
    assert sample("audit:not_null:source:raw:n").rows == ((None, "c"),)
    for key, expected in [("model:last", "only a build computes"), ("source:keyed", r"'\*\*\*'")]:
        with pytest.raises(headrace.HeadraceError, match=expected):
            sample(key)
    assert not (project.root / ".headrace").exists()


def test_a_failure_lasts_until_it_is_mended_or_undone(folder):
    shop = stocked(folder)

    def states():
        found = shop.client.get_states(shop.client.overview())
        return {key.partition(":")[2]: each.state for key, each in found.nodes.items()}

    shop.edit("models/paid.sql", "SELECT id,", "SELECT 1 AS id,")
    shop.failure()
    assert states() == {"paid": "failed", "revenue": "stale", "shops": "fresh"}
    shop.edit("models/paid.sql", "SELECT 1 AS id,", "SELECT id,")
    shop.edit("models/shops.sql", "DISTINCT shop", "shop::INTEGER AS shop")
    shop.failure()
    shop.write({"models/new.sql": "FROM paid"})
    assert states() == {"paid": "fresh", "revenue": "fresh", "shops": "failed", "new": "unbuilt"}
    shop.edit("models/shops.sql", "INTEGER", "VARCHAR")
    assert states()["shops"] == "stale"


def test_a_nodes_page(shop, opened):
    with opened(shop.client) as page:
        expect(page.locator('.node[data-state="fresh"]')).to_have_count(3)
        expect(node(page, "source:orders")).to_have_attribute("data-kind", "source")
        node(page, "model:paid").click()
        about = page.locator(".node-page")
        expect(about).to_contain_text("Orders that were paid.")
        expect(about.locator(".column").first).to_have_text("idBIGINTOne for each order.")
        link(about, "amount").click()
        expect(page.locator(".node.lit .detail")).to_have_text(["amount", "revenue", "total"])
        expect(page.locator(".edge.lit")).to_have_count(2)
        link(about, "Code").click()
        expect(about.locator(".code")).to_contain_text("SELECT id, total AS amount FROM orders")
        link(about, "Checks").click()
        expect(about.locator(".checks li")).to_contain_text(re.compile("unique id.*passed on"))
        link(about, "Rows").click()
        expect(about.locator("td")).to_have_text(["1", "10", "2", "25"])
        page.get_by_label("Branch", exact=True).select_option("fix/totals")
        expect(page.locator('.node[data-state="stale"]')).to_have_count(3)


def test_the_keyboard_selectors_and_themes(shop, opened):
    with opened(shop.client) as page:
        expect(page.locator('.node[data-state="fresh"]')).to_have_count(3)
        page.keyboard.press("/")
        page.keyboard.type("VEN\n")
        expect(node(page, "model:revenue")).to_be_focused()
        page.keyboard.press("ArrowLeft")
        page.keyboard.press("Enter")
        expect(page.locator(".node-page h2")).to_have_text("paid")
        page.keyboard.press("Escape")
        expect(page.locator(".node-page")).to_be_hidden()
        expect(node(page, "model:paid")).to_be_focused()
        page.keyboard.press("/")
        page.keyboard.press("Tab")
        page.keyboard.type("tag:daily+\n")
        expect(page.locator(".node .name")).to_have_text(["paid", "revenue"])
        page.get_by_label("Selector").fill("revenu")
        page.keyboard.press("Enter")
        expect(page.locator(".remarks")).to_contain_text('Did you mean "revenue"?')
        link(page, "Tables").press("Enter")
        expect(page.locator("h1")).to_have_text("public.orders")
        for key in ("/", "ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("h1")).to_have_text("public.paid")

        body, white = page.locator("body"), "rgb(255, 255, 255)"
        expect(body).to_have_css("background-color", white)
        page.emulate_media(color_scheme="dark")
        expect(body).not_to_have_css("background-color", white)
        page.locator("#theme").press("Enter")
        expect(body).to_have_css("background-color", white)
        page.emulate_media(color_scheme="light")


def test_history_down_to_rows_without_a_project(shop, opened, tmp_path):
    with opened(headrace.Client(tmp_path, lake=shop.root / ".headrace"), "graph") as page:
        expect(page.locator("main")).to_contain_text("No project here")
        link(page, "History").click()
        link(page, "fix/totals").click()
        expect(page.locator(".commits li")).to_have_count(4)
        link(page, "Compare with main").click()
        expect(page.locator(".counts div")).to_have_text(["2 added", "1 removed"])
        page.get_by_role("button", name="id", exact=True).click()
        expect(page.locator(".counts div")).to_have_text(["1 added", "0 removed", "1 changed"])
        expect(page.locator("td")).to_have_text(["1", "total", "10", "11", "3", "west", "7"])
        page.get_by_label("From").fill("mian")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text('Did you mean "main"?')


def test_edits_and_errors_show_by_themselves(folder, opened):
    shop = stocked(folder)
    shop.edit("models/revenue.sql", "amount) AS", "amout) AS AS")
    with opened(shop.client) as page:
        expect(page.locator(".problems")).to_contain_text("models/revenue.sql:1")
        link(page.locator(".declared"), "revenue").click()
        link(page, "Code").click()
        expect(page.locator(".code")).to_contain_text("AS AS")
        shop.edit("models/revenue.sql", "AS AS", "AS")
        expect(page.locator(".problems")).to_contain_text("amout")
        expect(page.locator(".node")).to_have_count(4)
        link(page, "Tables").click()
        expect(page.locator("td.cell").nth(1)).to_have_text("north")
        link(page, "Graph").click()
        shop.edit("models/revenue.sql", "amout", "2 * amount")
        expect(node(page, "model:revenue")).to_have_attribute("data-state", "stale")
        expect(page.locator(".problems")).to_have_count(0)


def test_a_build_in_another_process_is_followed_and_text_stays_text(project, opened, tmp_path):
    gate = tmp_path / "gate"
    project.write(
        {
            f"models/{HTML}.sql": f"""
                MODEL (description "{HTML}", columns (note (audits [unique])));
                SELECT note, note AS "{HTML}" FROM slow
            """,
            "models/slow.py": f"""
                @headrace.model()
                def slow():
                    import os, time
                    print("{HTML}")
                    while not os.path.exists("{gate}"):
                        time.sleep(0.02)
                    return pa.table({{"note": ["{HTML}"] * 2}})
            """,
        }
    )
    with opened(project.client) as page:
        expect(page.locator('.node[data-state="unbuilt"]')).to_have_count(2)
        link(page, "Runs").click()
        expect(page.locator("main")).to_contain_text("No lake to show")
        assert not (project.root / ".headrace").exists()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*COMMAND, "build"], cwd=project.root, **quiet):
            try:
                expect(page.locator('details[data-status="running"] .log')).to_have_text(HTML)
                expect(page.locator("#activity")).to_have_text("1 run going on")
            finally:
                gate.touch()
        expect(page.locator("article .badge")).to_have_text("failed")
        expect(page.locator(".message pre").first).to_contain_text(f"note={HTML}, occurrences=2")
        expect(page.locator('details[data-status="built"] summary')).to_have_text(
            [re.compile("^slow.*new"), re.compile(f"^{re.escape(HTML)}new")]
        )
        link(page, "Show the rows").click()
        expect(page.locator("td.cell")).to_have_text([HTML, "2"])
        link(page, "Its unpublished tables").click()
        expect(page.locator("td.cell")).to_have_text([HTML] * 4)
        expect(page.locator("th").last).to_have_text(f"{HTML}VARCHAR")
        link(page, "Graph").click()
        page.locator('.node[data-state="failed"]').click()
        expect(page.locator(".node-page h2")).to_have_text(HTML)
        expect(page.locator(".node-page .description")).to_have_text(HTML)
        expect(page.locator("main img")).to_have_count(0)


def test_a_large_graph_shows_a_neighbourhood_behind_a_token(project, opened):
    project.write({f"models/m{i}.sql": f"FROM m{i // 2}" for i in range(1, 130)})
    project.write({"models/m0.sql": "SELECT 1 AS id"})
    with opened(project.client, token=TOKEN) as page:
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("That is not the token.")
        page.keyboard.type(f"{TOKEN}\n")
        expect(page.locator(".remarks")).to_contain_text(re.compile(r"\d+ of 130 nodes"))
        page.keyboard.type("/m129\n")
        chain = ["m0", "m1", "m129", "m16", "m2", "m32", "m4", "m64", "m8"]
        expect(page.locator(".node .name")).to_have_text(chain)
        assert TOKEN not in page.url
        page.keyboard.press("Escape")
        expect(page.locator(".node-page")).to_be_hidden()
        page.reload()
        expect(page.locator(".node .name")).to_have_text(chain)

        page.set_viewport_size({"width": 560, "height": 420})
        visit(page, "graph?select=m2%2B")
        expect(node(page, "model:m2")).to_be_in_viewport()
        assert node(page, "model:m2").bounding_box()["height"] > 30
        assert page.locator(".frame").bounding_box()["height"] > 300
