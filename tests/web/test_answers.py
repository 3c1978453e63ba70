"""In a real browser: the page gives no wrong answer, and keeps the reader's place."""

import re
import subprocess
from contextlib import ExitStack

import headrace
from tests.support.pages import button, expect, link, node, stocked, visit
from tests.support.projects import COMMAND
from tests.support.served import served
from tests.support.servers import free_port
from tests.support.terminal import invoke

VIEW = "MODEL (materialized view);\n"
#: Scrolls, if it is told where to. It gives the distance from the log's start, and its first line.
PLACE_IN_LOG = """(to) => {
    const log = document.querySelector("details .log");
    if (to) (log.scrollTop = to), log.dispatchEvent(new Event("scroll"));
    return [Math.round((log.scrollHeight + log.scrollTop) / 5), log.textContent.split("\\n")[0]];
}"""


def test_comparing_views_keys_and_values_that_look_alike(project, opened):
    values = "FROM (VALUES (1, 1, {}), (1, 2, {}), (2, 1, 'x')) v(shop, day, note)"
    keyed = "MODEL (unique_key [shop, day]);\n" + values
    files = {"part.sql": f"{VIEW}FROM notes\nWHERE day > 0", "above.sql": f"{VIEW}FROM part"}
    project.write(files | {"notes.sql": keyed.format("'a'", "''")}).build()
    project.edit("part.sql", "day > 0", "day > 1")
    project.build(branch="filter")
    project.write({"notes.sql": keyed.format("'a '", "NULL")}).build(branch="text")
    with opened(project.client, "diff?before=main&after=filter&table=above") as page:
        counts = page.locator(".counts div")
        expect(counts).to_have_text(["0 added", "2 removed"])
        link(page.locator("article"), "public.part").click()
        expect(page.locator(".line.gone, .line.come")).to_have_text(
            ["-WHERE day > 0", "+WHERE day > 1"]
        )
        expect(counts).to_have_text(["0 added", "2 removed"])

        visit(page, "diff?before=main&after=text&table=notes")
        pressed = page.locator('article [aria-pressed="true"]')
        expect(pressed).to_have_text(["shop", "day"])
        expect(page.locator("td.gone, td.come")).to_have_text(["a", "a·", "empty", "NULL"])
        button(page, "day").click()
        expect(page.locator("article")).to_contain_text("The key (shop) repeats")
        button(page, "note").click()
        expect(pressed).to_have_text(["shop", "note"])
        expect(counts).to_have_text(["2 added", "2 removed", "0 changed"])
        button(page, "shop").click()
        expect(pressed).to_have_text(["note"])
        button(page, "note").click()
        expect(counts).to_have_text(["2 added", "2 removed"])
        whole = invoke(
            project.root, "diff", "main", "text", "--rows", "--no-key", "--table", "notes"
        )
        assert "2 added, 2 removed" in whole
        visit(page, "diff?before=text&after=filter")
        expect(page.locator(".list h3")).to_have_text("3 tables differ")
        page.get_by_label("Since they parted").check()
        expect(page.locator(".list h3")).to_have_text("2 tables differ")
        visit(page, "diff?before=main&after=text&table=nodes")
        expect(page.get_by_role("alert")).to_contain_text("has no table public.nodes")
        visit(page, "tables?branch=text&table=notes")
        expect(page.locator("td.cell:last-child")).to_have_text(["a·", "NULL", "x"])


def test_the_rows_that_failed_are_those_of_that_run(project, opened):
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[vars]\nfloor = 0\n',
            "audits/singular/low.sql": "AUDIT ();\nFROM numbers WHERE n < @@floor ORDER BY n",
            "models/numbers.sql": "SELECT range AS n FROM range(20)",
        }
    ).build()
    own = project.client
    project.client = headrace.Client(project.root, variables={"floor": 7})
    project.failure()
    project.write({"audits/singular/low.sql": None})
    with opened(own, "runs") as page:
        link(page, "Show the rows").click()
        expect(page.locator("td.cell")).to_have_text(list("0123456"))


def test_columns_that_only_a_build_tells_are_shown_and_traced(project, opened):
    project.write(
        {
            "seeds/sales.csv": "shop,amount\nNorth,1\nSouth,2\n",
            "models/wide.sql": "PIVOT sales ON shop USING sum(amount)",
        }
    ).build()
    with opened(project.client, "graph?node=model:wide") as page:
        expect(page.locator(".column .mono")).to_have_text(["North", "South"])
        link(page.locator(".node-page"), "South").click()
        expect(page.locator(".node.lit .detail")).to_have_text(["South", re.compile("amount, sh")])


def test_what_is_gone_is_said_to_be(shop, opened):
    with opened(shop.client, "tables?branch=deleted&table=paid") as page:
        expect(page.locator("main h2")).to_have_text("The branch deleted is gone")
        link(page, "Show this page on main").click()
        expect(page.locator("h1")).to_have_text("public.paid")
        visit(page, "query?ref=deleted")
        expect(page.locator("article")).to_contain_text('no branch "deleted"')
        visit(page, "graph?node=model:unpaid")
        expect(page.locator(".remarks")).to_have_text("The model unpaid is gone from the project.")
        visit(page, "graph?node=model:paid&column=tax")
        expect(page.locator(".remarks")).to_contain_text('paid has no column "tax"')


def test_states_follow_the_plan_through_errors_failures_and_undoing(folder, opened):
    shop, path = stocked(folder), "models/paid.sql"
    shop.edit(path, "total AS", "total + 1 AS")
    shop.build()
    with opened(shop.client, "graph?node=model:paid&tab=checks") as page:
        paid, result = node(page, "model:paid"), page.locator(".checks .result")
        expect(result).to_contain_text("passed on")
        link(page, "Code").focus()
        shop.edit(path, "total + 1", "totl")
        expect(page.locator(".problems")).to_contain_text("totl")
        expect(link(page, "Code")).to_be_focused()
        page.reload()
        expect(result).to_contain_text("passed on")

        link(page, "Overview").click()
        shop.edit(path, "totl", "shop::INTEGER")
        shop.failure()
        expect(paid).to_have_attribute("data-state", "failed")
        shop.edit(path, "shop::INTEGER", "total")
        said = page.locator(".node-page .message")
        expect(said).to_have_text([re.compile(r"without running it \(built by an earlier run\)")])
        shop.edit(path, "total AS", "total + 2 AS")
        expect(said).to_have_text([f"The next build runs it ({shop.reasons()['paid']})."])
        expect(paid).to_have_attribute("data-state", "stale")


def test_the_page_recovers_from_a_restart_and_keeps_its_focus(folder, shown):
    shop, port = stocked(folder), free_port()
    with ExitStack() as first:
        url = first.enter_context(served(shop.client, port=port))
        with shown(f"{url}/", "history") as page:
            expect(page.locator(".commits li")).to_have_count(3)
            first.close()
            link(page, "Tables").click()
            expect(page.locator("#activity")).to_have_text("The server is not answering.")
            expect(page.get_by_role("alert")).to_be_visible()
            with served(shop.client, port=port):
                expect(page.locator("td.cell")).to_have_count(6)
                page.locator("summary.fold").press("Enter")
                shop.load("orders", "id,shop,total\n3,west,1\n", mode="append")
                expect(page.locator(".facts")).to_contain_text("Rows3")
                expect(page.locator("summary.fold")).to_be_focused()
                expect(page.locator("td.type").first).to_be_visible()


def test_a_live_log_holds_the_readers_place(project, opened, tmp_path):
    gates = [tmp_path / "first", tmp_path / "second"]
    project.load("t", "n\n1\n")
    project.write(
        {
            "models/talk.py": f"""
                @headrace.model()
                def talk():
                    import os, time
                    for part, gate in enumerate({list(map(str, gates))}):
                        for n in range(800):
                            print("line", 800 * part + n)
                        while not os.path.exists(gate):
                            time.sleep(0.02)
                    return pa.table({{"n": [1]}})
            """
        }
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        opened(project.client, "runs") as page,
        subprocess.Popen([*COMMAND, "build"], cwd=project.root, **quiet),
    ):
        try:
            log = page.locator("details .log")
            expect(log).to_contain_text("line 799")
            before = page.evaluate(PLACE_IN_LOG, -3000)
            gates[0].touch()
            expect(log).to_contain_text("line 1599")
        finally:
            for gate in gates:
                gate.touch()
        expect(page.locator("article > .row .badge")).to_have_text("success")
        expect(log).to_be_visible()
        assert page.evaluate(PLACE_IN_LOG, None) == before
