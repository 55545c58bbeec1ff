import pytest
from playwright.sync_api import sync_playwright

import workbench as wb
from tests.notebooks.lab import find_chromium
from workbench.publish.site.build import write_site

OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


def visit(page, site, name):
    page.goto((site / f"{name}.html").as_uri())


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_site(wb.load_results(), folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def page(browser):
    """As narrow as a phone. It may raise no error, and ask the network for nothing."""
    context = browser.new_context(viewport={"width": 360, "height": 800}, has_touch=True)
    context.set_default_timeout(120_000)
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    local = ("file:", "blob:", "data:")
    context.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
    yield page
    context.close()
    assert not faults
