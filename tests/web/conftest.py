import shutil
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from tests.support.pages import stocked
from tests.support.projects import Project
from tests.support.served import TOKEN, served
from tests.support.servers import missing

WINDOW = {"width": 1300, "height": 800}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not path or not find_spec("playwright"):
        missing("Needs Chromium (apt-get install chromium), and playwright.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="package")
def tab(browser):
    return browser.new_page(viewport=WINDOW, ignore_https_errors=True)


@pytest.fixture
def shown(tab):
    """Shows a view of a site. The page may raise nothing, and ask no other server."""

    @contextmanager
    def show(url, view=""):
        faults, asked = [], []
        listeners = {
            "pageerror": lambda error: faults.append(error),
            "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
            "console": lambda line: "Policy" in line.text and faults.append(line.text),
            "request": lambda request: asked.append(request.url),
        }
        for event, listener in listeners.items():
            tab.on(event, listener)
        try:
            tab.goto(f"{url}#/{view}")
            yield tab
        finally:
            for event, listener in listeners.items():
                tab.remove_listener(event, listener)
            tab.goto("about:blank")
            tab.set_viewport_size(WINDOW)
        assert not faults
        assert all(each.startswith(url.rpartition("/")[0]) and TOKEN not in each for each in asked)

    return show


@pytest.fixture
def opened(shown):
    """Serves a client, and shows a view."""

    @contextmanager
    def open_view(client, view="", token=None):
        with served(client, token) as url, shown(f"{url}/", view) as page:
            yield page

    return open_view


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """Built, with a branch on which one order differs and one is new. Tests leave it as it is."""
    shop = stocked(Project(tmp_path_factory.mktemp("web") / "shop"))
    rows = "id,shop,total\n1,north,11\n2,south,25\n3,west,7\n"
    shop.load("orders", rows, mode="replace", branch="fix/totals")
    return shop
