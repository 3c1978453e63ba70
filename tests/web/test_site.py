"""Lineage on the page, and `headrace docs`, whose site must draw what the server does."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.pages import button, expect, link, node, stocked, visit
from tests.support.terminal import invoke

SECRET = "hunter2hunter2"


@pytest.fixture
def described(folder, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    return stocked(folder).write(
        {
            "models/large.sql": """
                MODEL (description "</script> Above ${ENV:API_KEY}, é.");
                SELECT id FROM paid WHERE amount > 20 AND '@@ENV:API_KEY' <> 'in the code'
            """,
            "models/scored.py": '@model()\ndef scored(t=Model("revenue")):\n    return t\n',
            "seeds/staff.csv": "name\nin a seed\n",
        }
    )


def follow_a_trace(page):
    visit(page, "graph?node=model:paid")
    expect(page.locator(".node-page")).to_contain_text("Orders that were paid.")
    link(page.locator(".node-page"), "amount").click()
    lit = page.locator(".node.lit .detail")
    expect(lit).to_have_text(["amount", "revenue", "total"])
    expect(node(page, "model:scored")).to_contain_text("The trace stops here")
    node(page, "model:scored").click()
    expect(page.locator(".node-page")).to_contain_text("The trace cannot go downstream at scored")
    node(page, "model:revenue").click()
    expect(page.locator(".column.lit .mono")).to_have_text(["revenue"])
    expect(lit).to_have_text(["amount", "revenue", "total"])
    button(page, "What decides rows").click()
    expect(page.locator(".node.deciding .name")).to_contain_text(["large"])
    expect(page.locator(".edge.rows").first).to_be_attached()
    drawn = page.locator(".node title").all_text_contents()
    node(page, "model:shops").click()
    expect(lit).to_have_count(0)
    return [title.replace(", fresh", "").replace(", not built", "") for title in drawn]


def test_the_site_traces_as_the_server_does_from_a_file_or_any_host(described, opened, shown):
    site = described.root.parent / "hosted/in a folder"
    assert "Wrote 7 nodes" in invoke(described.root, "docs", str(site))
    with opened(described.client) as page:
        drawn = follow_a_trace(page)
    with shown((site / "index.html").as_uri()) as page:
        assert follow_a_trace(page) == drawn
        node(page, "model:large").click()
        expect(page.locator(".description")).to_contain_text("</script> Above")
        expect(page.locator(".description")).to_contain_text("é.")
    handler = partial(SimpleHTTPRequestHandler, directory=described.root.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, args=[0.05]).start()
        try:
            address = f"http://127.0.0.1:{host.server_port}/hosted/in%20a%20folder/"
            with shown(address, "runs?node=model:paid&column=id") as page:
                expect(page.locator(".node.lit .name")).to_contain_text(["large", "paid"])
        finally:
            host.shutdown()
    written = b"".join(path.read_bytes() for path in site.glob("headrace-site/*.js"))
    assert b"One for each order." in written
    assert not [
        text
        for text in (SECRET, "in the code", "in a seed", "north", "staff.csv")
        if text.encode() in written
    ]


def test_a_site_replaces_only_itself(project):
    project.write({"models/a.sql": "SELECT 1 AS n", "own/index.html": "Mine"})
    for _ in range(2):
        invoke(project.root, "docs", str(project.root / "site"))
    assert "headrace docs site" in invoke(project.root, "docs", "generate", code=2)
    said = invoke(project.root, "docs", str(project.root / "own"), code=1)
    assert "Name another folder" in said and (project.root / "own/index.html").read_text() == "Mine"


def test_a_dbt_projects_exposures_are_in_the_graph(folder):
    folder.write(
        {
            "dbt_project.yml": "name: shop\nprofile: shop\n",
            "profiles.yml": "shop:\n  target: dev\n  outputs:\n    dev: {type: duckdb}\n",
            "models/a.sql": "{{ config(alias='other') }} select 1 as n",
            "models/b.sql": "{{ config(materialized='ephemeral') }} from {{ ref('a') }}",
            "models/e.yml": """
                exposures:
                  - name: weekly
                    type: dashboard
                    owner: {name: Finance}
                    url: https://boards.example/weekly?key=hunter2
                    depends_on: ["ref('b')"]
            """,
        }
    )
    overview = folder.client.overview()
    assert overview.outline()["edges"] == [("model:a", "exposure:weekly", True)]
    assert overview.node("exposure:weekly")["facts"] == {"Type": "dashboard", "Owner": "Finance"}
    assert overview.node("exposure:weekly")["address"] == "https://boards.example/weekly"
    invoke(folder.root, "docs", str(site := folder.root / "site"))
    assert "boards.example" not in (site / "headrace-site/nodes.js").read_text()
