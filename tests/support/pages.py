"""A small project for the web view, and ways to find things on its page."""

from importlib.util import find_spec

SHOP = {
    "headrace.toml": 'name = "shop"\n',
    "models/paid.sql": """
        MODEL (
          description "Orders that were paid.",
          tags [daily],
          columns (id (description "One for each order.", audits [unique])),
        );
        SELECT id, total AS amount FROM orders
    """,
    "models/revenue.sql": "SELECT sum(amount) AS revenue, count(id) AS n FROM paid",
    "models/shops.sql": "SELECT DISTINCT shop FROM orders",
}

expect = None
if find_spec("playwright"):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)


def stocked(folder):
    folder.write(SHOP).load("orders", "id,shop,total\n1,north,10\n2,south,25\n")
    folder.build()
    return folder


def node(page, key):
    return page.locator(f'.node[data-key="{key}"]')


def link(page, name):
    return page.get_by_role("link", name=name).first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def visit(page, view):
    """Open an address afresh, as from a bookmark."""
    address = f"{page.url.partition('#')[0]}#/{view}"
    page.goto("about:blank")
    page.goto(address)
