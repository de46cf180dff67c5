"""The console in Chromium. The tests share one browser and one real server: use your own names."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.conftest import new_cluster, require
from tests.app.console.tab import KEY, PREDICT_KEY, PREFIX, Tab
from tests.app.harness import PATIENCE

FLAGS = ["--disable-background-networking", "--disable-quic", "--disable-gpu"]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="package")
def window(browser):
    """Tabs of one window share compiled scripts, but not their session storage."""
    return browser.new_context()


@pytest.fixture
def open_tab(window):
    """Opens tabs. None may log an error, or ask for anything outside its service's prefix."""
    tabs = []

    def open_at(url):
        tabs.append(Tab(window.new_page(), url))
        return tabs[-1]

    yield open_at
    for tab in tabs:
        tab.page.close()
    for tab in tabs:
        assert tab.faults() == []
        assert [url for url in tab.requests if not url.startswith((tab.url, "blob:"))] == []
        assert [url for url in tab.requests if KEY in url] == []


@pytest.fixture(scope="package")
def guarded(request, browser):
    """It wants a key, and lies under a path prefix."""
    with new_cluster(request, "sqlite") as cluster:
        server = cluster.serve(api_keys=KEY, predict_keys=PREDICT_KEY, root_path=PREFIX)
        server.http.headers["authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture
def http(guarded):
    return guarded.http


@pytest.fixture
def tab(open_tab, guarded):
    """A blank tab that has been given the key before."""
    signed_in = open_tab(f"{guarded.url}/")
    signed_in.page.add_init_script(f"sessionStorage.setItem('{PREFIX}/key', '{KEY}')")
    return signed_in
