"""Downloads, from a hub that each test serves itself, under a user's defaults."""

import errno
import hashlib
import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import polars as pl
import pytest
from huggingface_hub import constants, file_download

import workbench as wb
from tests.models import tiny
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.progress import reporting_to
from workbench.corpora import builtin
from workbench.text import hub, stand_in, tokenizers


class FakeHub(BaseHTTPRequestHandler):
    """Describes every file as the real hub does a large one: stored in Xet, under another hash."""

    def do_HEAD(self):
        self.server.requests += 1
        content = self.server.content
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Xet-Hash", hashlib.blake2s(content).hexdigest())
        self.send_header("X-Xet-Refresh-Route", f"{constants.ENDPOINT}/token")
        self.end_headers()

    def log_message(self, *_):
        pass


def point_client_at(port, monkeypatch):
    endpoint = f"http://127.0.0.1:{port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def server(empty_cache, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HF_", "XDG_CACHE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    # The client read its variables when it was imported.
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / ".cache/huggingface/hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    with HTTPServer(("127.0.0.1", 0), FakeHub) as fake:
        fake.status, fake.requests, fake.content, fake.failure = 200, 0, b"content", None
        fake.commit = "c" * 40

        def transfer(*, incomplete_path, **_):
            incomplete_path.write_bytes(fake.content[: 3 if fake.failure else None])
            if fake.failure:
                raise fake.failure

        monkeypatch.setattr(file_download, "xet_get", transfer)
        point_client_at(fake.server_port, monkeypatch)
        threading.Thread(target=fake.serve_forever, args=(0.01,)).start()
        yield fake
        fake.shutdown()


def test_a_xet_file_is_kept_once_and_in_the_clients_cache(server, tmp_path):
    path = hub.download("owner/repo", "folder/file.gguf")
    assert (path.name, path.read_bytes()) == ("file.gguf", b"content")
    assert path.is_relative_to(constants.HF_HUB_CACHE)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len({file.stat().st_ino for file in files if file.read_bytes() == b"content"}) == 1


def test_a_file_that_is_here_asks_nothing(server):
    ours = hub.download("owner/repo", "file")
    theirs = Path(huggingface_hub.hf_hub_download("owner/other", "file"))
    server.requests = 0
    assert [hub.download(repo, "file") for repo in ("owner/repo", "owner/other")] == [ours, theirs]
    assert server.requests == 0


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (RuntimeError("connection reset"), "Check the network"),
        (OSError(errno.ENOSPC, "No space left on device"), "No space left.*HF_HUB_CACHE"),
        (OSError(errno.EACCES, "Permission denied"), "Permission denied.*HF_HUB_CACHE"),
    ],
)
def test_a_failed_download_names_its_cause_and_can_be_repeated(server, failure, cause):
    server.failure = failure
    with pytest.raises(UnavailableError, match=f"file of owner/repo.*{cause}"):
        hub.download("owner/repo", "file")
    server.failure = None
    assert hub.download("owner/repo", "file").read_bytes() == b"content"


@pytest.mark.parametrize(("status", "kind"), [(404, InputError), (503, UnavailableError)])
def test_refusal_is_reported_without_retries(server, status, kind):
    server.status = status
    with pytest.raises(kind, match=f"HTTP {status}"):
        hub.download("owner/repo", "file")
    assert server.requests == 1


def test_being_offline_is_reported_without_retries(server, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_client_at(deaf.getsockname()[1], monkeypatch)
        with pytest.raises(UnavailableError, match="Check the network"):
            hub.download("owner/repo", "file")
    assert waits == []


@pytest.mark.parametrize("file", ["small.gguf", "q8/small-00001-of-00002.gguf"])
def test_a_gguf_keeps_its_name_and_its_parts(server, tmp_path, file):
    tiny.tiny_llama(tmp_path / "served.gguf")
    server.content = (tmp_path / "served.gguf").read_bytes()
    model = wb.model(f"owner/repo/{file}")
    assert model.name == "small"
    assert model.path.with_name(Path(file).name.replace("01-of", "02-of")).is_file()
    assert wb.find_models()["name"].to_list() == [f"owner/repo/{file}"]


def test_a_widget_sees_the_bytes_and_can_stop(server, monkeypatch):
    ended, seen = threading.Event(), []

    def endless(*, tqdm_class, **_):
        try:
            with tqdm_class(total=7) as bar:
                bar.update(3)
                for _ in range(3000):
                    time.sleep(0.01)
                    bar.update(0)
        finally:
            ended.set()

    def stop(label, done, total):
        if done:
            seen.append((label, done, total))
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(file_download, "xet_get", endless)
        with reporting_to(stop), pytest.raises(KeyboardInterrupt):
            hub.download("owner/repo", "file")
        assert ended.wait(20) and seen == [("Downloading file", 3, 7)]
    with reporting_to(lambda *_: None):
        assert hub.download("owner/repo", "file").read_bytes() == b"content"


def test_wikitext(server, tmp_path):
    pl.DataFrame({"text": [" = Title = \n", ""]}).write_parquet(tmp_path / "served.parquet")
    server.content = (tmp_path / "served.parquet").read_bytes()
    server.commit = builtin.WIKITEXT_REVISION
    source, _ = builtin.built_in("wikitext-103-test")
    assert b"".join(source.blocks()) == b" = Title = \n \n"


def test_tokenizer_by_hub_name(server, small_description, small):
    server.content = json.dumps(small_description).encode()
    found = wb.tokenizer("owner/repo")
    assert (found.name, found.fingerprint) == ("owner/repo", small.fingerprint)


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
