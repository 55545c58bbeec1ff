import json
import os
import signal
import sys
import textwrap
from subprocess import PIPE, Popen

import pytest
from hypothesis import settings

import workbench as wb
from tests.text.samples import PROSE
from workbench.text import stand_in

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and several tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Files that need a browser go first, so that no worker is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("browser")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps tests out of the user's cache folder. Workers share one, to convert the model once."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    cache = os.environ.get("WORKBENCH_TEST_CACHE") or folder / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_CACHE", str(cache))
        yield


@pytest.fixture(scope="session")
def small_description():
    return stand_in.train(PROSE.encode() + b" aaaaaaaaa 1234567 \n\n    ", vocab_size=400)


@pytest.fixture(scope="session")
def small(tmp_path_factory, small_description):
    """A tokenizer that needs no download, and has a token for every byte."""
    path = tmp_path_factory.mktemp("tokenizer") / "small.json"
    path.write_text(json.dumps(small_description))
    return wb.tokenizer(path)


@pytest.fixture(scope="session")
def smol():
    default = wb.tokenizer()
    if default.is_stand_in:
        pytest.skip("the default tokenizer cannot be downloaded")
    return default


@pytest.fixture
def read(small):
    """The text of a corpus, by way of its tokens."""

    def text_of(source, **options):
        corpus = wb.corpus(source, tokenizer=small, **options)
        return small.decode(corpus.tokens())

    return text_of


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def python():
    """Starts a script in another process, which ends with the test at the latest."""
    started = []

    def start(script, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        started.append(Popen(command, stdin=PIPE, stdout=PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
