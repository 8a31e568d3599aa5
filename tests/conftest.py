import shutil

import pytest
from hypothesis import settings

from capwap_eval._base.disk import cache_folder
from capwap_eval._core.registry import registry

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs a model, Java, a browser, public data or a few seconds")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "driver"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Readers are exported afresh, and results are not stored, so that nothing stale can hide a change or a fault."""
    cache = tmp_path_factory.mktemp("cache")
    (cache / "resources").symlink_to(cache_folder().resolve() / "resources")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPWAP_CACHE", str(cache))
        patch.setenv("CAPWAP_CACHE_ANSWERS", "0")
        for name in ("CAPWAP_API_KEY", "CAPWAP_CACHE_MB", "CAPWAP_CONCURRENCY", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        yield cache


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """What a test registers is gone in the next."""
    registry.entries()
    monkeypatch.setattr(registry, "_claims", {name: dict(claims) for name, claims in registry._claims.items()})
    monkeypatch.setattr(registry, "_extensions", {kind: dict(each) for kind, each in registry._extensions.items()})


@pytest.fixture
def stored_results(own_cache, monkeypatch):
    """The cache of results is on, and starts empty."""
    shutil.rmtree(own_cache / "answers", ignore_errors=True)
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "1")


@pytest.fixture
def chat_server(stored_results):
    from chat_server import ChatServer

    with ChatServer() as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from benchmarks.browser import chromium  # only here, so that the GPU check runs without a browser's packages

    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    """A page that logs an error or fetches anything fails its test."""
    problems, contexts = [], []

    def opened(path, **settings):
        url = path.resolve().as_uri()
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or problems.append(sent.url))
        page.goto(url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request, downloads):
    from benchmarks import browser

    with browser.driver(request.param, downloads) as launched:
        yield launched


@pytest.fixture
def open_tab(driver):
    """In each browser, at a phone's width. An error in the page's script fails its test."""
    from tabs import Tab

    tabs = []

    def opened(path, **settings):
        tabs.append(Tab(driver, path, **settings))
        return tabs[-1]

    yield opened
    assert [problem for tab in tabs for problem in tab.close()] == []


@pytest.fixture
def accessibility_faults():
    from axe_playwright_python.sync_playwright import Axe

    def faults(page):
        found = Axe().run(page).response["violations"]
        return [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in found]

    return faults
