"""The console in Chromium. The tests share one browser and one real server: use your own names."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.console.tab import KEY, LABEL_KEY, PREDICT_KEY, PREFIX, Tab
from tests.app.harness import PATIENCE
from tests.conftest import new_cluster, require

FLAGS = ["--disable-background-networking", "--disable-quic", "--disable-gpu"]


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def open_tab(browser):
    """Opens tabs of the test's own, which have no key."""
    tabs = []

    def open_at(url):
        tabs.append(Tab(browser, url))
        return tabs[-1]

    yield open_at
    for tab in tabs:
        tab.page.close()
        tab.check()


@pytest.fixture(scope="package")
def guarded(request, browser):
    """It wants a key, and lies under a path prefix."""
    with new_cluster(request, "sqlite") as cluster:
        keys = {"api_keys": KEY, "predict_keys": PREDICT_KEY, "label_keys": LABEL_KEY}
        server = cluster.serve(**keys, root_path=PREFIX)
        server.http.headers["authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture
def http(guarded):
    return guarded.http


@pytest.fixture(scope="package")
def signed_in(browser, guarded):
    shared = Tab(browser, f"{guarded.url}/")
    shared.page.add_init_script(f"sessionStorage.setItem('{PREFIX}/key', '{KEY}')")
    return shared


@pytest.fixture
def tab(signed_in):
    """A tab with the key. Loading the console costs more than most tests, so they share it."""
    yield signed_in
    signed_in.clear()
    signed_in.check()
