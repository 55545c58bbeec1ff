"""One JupyterLab and one browser, which all the tests here share."""

import pytest

from tests.notebooks.lab import find_chromium, running_lab


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "lab" in item.fixturenames and item.path.parent.name == "notebooks":
            item.add_marker(pytest.mark.browser)


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    if not find_chromium():
        pytest.skip("chromium is not on PATH")
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """For cells that run in this process."""
    monkeypatch.setenv("WORKBENCH_QUICK", "1")
    monkeypatch.chdir(tmp_path)
