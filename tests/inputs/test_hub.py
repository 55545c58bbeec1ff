"""Downloads, from a hub that each test serves itself."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

import workbench as wb
from workbench.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.inputs import hub, stand_in, tokenizers


class FakeHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", hashlib.sha256(self.server.content).hexdigest())
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.spoil(self.server.content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(empty_cache, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), FakeHub) as fake:
        fake.status, fake.requests, fake.content, fake.spoil = 200, 0, b"content", bytes
        endpoint = f"http://127.0.0.1:{fake.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "client"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("time.sleep", lambda _: None)
        threading.Thread(target=fake.serve_forever, args=(0.01,)).start()
        yield fake
        fake.shutdown()


def downloads(cache):
    return [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]


def test_second_download_asks_nothing(server):
    first = hub.download("owner/repo", "file")
    server.requests = 0
    assert hub.download("owner/repo", "file") == first
    assert (first.read_bytes(), server.requests) == (b"content", 0)


def test_file_in_the_clients_cache_is_used_unless_damaged(server):
    huggingface_hub.hf_hub_download("owner/repo", "whole")
    Path(huggingface_hub.hf_hub_download("owner/other", "damaged")).write_bytes(b"CONTENT")
    server.requests = 0
    assert hub.download("owner/repo", "whole").read_bytes() == b"content"
    assert server.requests == 0
    assert hub.download("owner/other", "damaged").read_bytes() == b"content"


@pytest.mark.parametrize("spoil", [lambda content: content[:0], bytes.upper], ids=["cut", "wrong"])
def test_bad_download_leaves_nothing_and_can_be_repeated(server, empty_cache, spoil):
    server.spoil = spoil
    with pytest.raises(UnavailableError, match="file of owner/repo"):
        hub.download("owner/repo", "file")
    assert downloads(empty_cache) == []
    server.spoil = bytes
    assert hub.download("owner/repo", "file").read_bytes() == b"content"


@pytest.mark.parametrize(("status", "kind"), [(404, InputError), (503, UnavailableError)])
def test_refusal_is_reported_without_retries(server, status, kind):
    server.status = status
    with pytest.raises(kind, match=f"HTTP {status}"):
        hub.download("owner/repo", "file")
    assert server.requests == 1


def test_tokenizer_by_hub_name(server, small_description, small):
    server.content = json.dumps(small_description).encode()
    assert wb.tokenizer("owner/repo").fingerprint == small.fingerprint


def test_only_the_default_tokenizer_has_a_stand_in(server, monkeypatch):
    server.status = 503
    monkeypatch.setattr(stand_in, "TRAINING_BYTES", 30_000)
    monkeypatch.setattr(tokenizers, "_default", tokenizers._default.__wrapped__)
    with pytest.warns(WorkbenchWarning, match="stands in"):
        corpus = wb.corpus("stdlib").replay_part.prefix(0.05)
    assert corpus.tokenizer.is_stand_in and "stand-in" in corpus.tokenizer.name
    assert len(corpus.tokens()) < corpus.size_bytes / 2
    with pytest.raises(UnavailableError):
        wb.tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
