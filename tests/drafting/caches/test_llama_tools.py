"""Caches passed to and from llama.cpp's real programs (conda-forge's build b9222)."""

import json
import re
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

import workbench as wb
from tests.drafting.caches.files import read_llama
from tests.support import default_model, program

pytestmark = [pytest.mark.model, pytest.mark.slow]

AWKWARD = 'Tabs\tand  spaces,\r\n\n  a \\n and a \\x41, "é" é 漢字 🙂 <|im_start|>user\n12345\n'
SENTENCE = "The capital of France is Paris. It lies on a river, and has many old bridges.\n"
PROMPT = "The capital of France is"
SMALL = ["-c", "256", "-t", "1", "--offline"]
PATIENCE_SECONDS = 600


@pytest.fixture(scope="module")
def model():
    program("llama-lookup-create")
    return default_model()


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    code = wb.corpus("stdlib").prefix(0.02)
    path.write_bytes((AWKWARD + code.tokenizer.decode(code.tokens()) + AWKWARD).encode())
    return path


def tool(name, *arguments):
    command = [program(name), *map(str, arguments)]
    result = subprocess.run(
        command,
        capture_output=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
        timeout=PATIENCE_SECONDS,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stderr


def drafted_and_accepted(log):
    return tuple(int(re.search(rf"n_{name} *= (\d+)", log)[1]) for name in ("drafted", "accept"))


def exact(model, path):
    return wb.corpus(path, tokenizer=model.tokenizer, reading="exact")


def saved_dynamic(tokens, path):
    with wb.Drafter() as drafter:
        for _ in range(4):  # Enough to pass the dynamic cache's limits for every n.
            drafter.append(tokens)
            drafter.merge()
        return drafter.save_dynamic(path)


@pytest.mark.parametrize(("reading", "flags"), [("exact", "--no-escape -bf"), ("llama", "-f")])
def test_ours_has_exactly_the_records_of_create(reading, flags, model, text, tmp_path):
    theirs = tmp_path / "theirs"
    tool("llama-lookup-create", "-m", model.path, *flags.split(), text, "-lcs", theirs, *SMALL)
    corpus = wb.corpus(text, tokenizer=model.tokenizer, reading=reading)
    ours = wb.build_cache(corpus, tmp_path / "ours")

    assert read_llama(ours.path) == read_llama(theirs)
    assert wb.convert_cache(theirs, tmp_path / "sorted", format="llama").path.read_bytes() == (
        ours.path.read_bytes()
    )


@pytest.mark.parametrize("kind", ["static", "dynamic"])
def test_stats_drafts_from_ours_as_we_do(kind, model, text, tmp_path):
    corpus = exact(model, text)
    if kind == "static":
        flag, cache = "-lcs", wb.build_cache(corpus, tmp_path / "cache")
    else:
        flag, cache = "-lcd", saved_dynamic(corpus.tokens(), tmp_path / "cache")
    arguments = ["-m", model.path, "--no-escape", "-bf", text, "--spec-draft-n-max", 8, *SMALL]
    real = drafted_and_accepted(tool("llama-lookup-stats", *arguments, flag, cache.path))

    def ours(**caches):
        return wb.replay(corpus, ctx=256, repeats=1, **caches).select("drafted", "accepted").row(0)

    # Not exactly: llama.cpp leaves ties to the order of a hash map.
    assert real == pytest.approx(ours(**{kind: cache}), rel=0.05)
    assert real[1] > 1.2 * ours()[1]


def test_merge_adds_up_ours_as_we_do(model, text, tmp_path):
    corpus = exact(model, text)
    sources = [
        wb.build_cache(corpus, tmp_path / "static").path,
        saved_dynamic(corpus.tokens()[:500], tmp_path / "dynamic").path,
    ]
    tool("llama-lookup-merge", *sources, tmp_path / "theirs")
    ours = wb.merge_caches(sources, tmp_path / "ours")
    assert read_llama(ours.path) == read_llama(tmp_path / "theirs")


def test_a_dynamic_cache_goes_through_lookup_and_back(model, tmp_path):
    static = wb.build_cache(model.tokenizer.encode(SENTENCE * 3), tmp_path / "static")
    unrelated = model.tokenizer.encode("Seven green frogs sang loudly")
    dynamic = saved_dynamic(unrelated, tmp_path / "dynamic").path
    before = read_llama(dynamic)
    arguments = ["-m", model.path, "-p", PROMPT, "-n", 3, "--temp", 0, *SMALL]
    log = tool("llama-lookup", *arguments, "-lcs", static.path, "-lcd", dynamic)

    assert drafted_and_accepted(log)[1] > 0
    after = read_llama(dynamic)
    assert before.items() < after.items()
    assert tuple(model.tokenizer.encode(PROMPT)[:4]) in after
    with wb.Drafter(dynamic=dynamic, tokenizer=model.tokenizer) as drafter:
        drafter.append(unrelated[:2])
        assert drafter.draft() == unrelated[2:].tolist()
    with wb.Drafter(dynamic=dynamic) as drafter:
        assert read_llama(drafter.save_dynamic(tmp_path / "again").path) == after


def test_the_server_drafts_from_ours(model, tmp_path):
    tokens = model.tokenizer.encode(SENTENCE * 3)
    static = wb.build_cache(tokens, tmp_path / "static")
    dynamic = saved_dynamic(tokens[-8:], tmp_path / "dynamic")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program("llama-server"), "-m", model.path, "--host", "127.0.0.1", "--port", port]
    command += ["--spec-type", "ngram-cache", "-lcs", static.path, "-lcd", dynamic.path]
    command += ["-np", 1, "--no-warmup", *SMALL]
    log = tmp_path / "log"
    with log.open("w") as output:
        server = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        reply = complete(server, port, log)
    finally:
        server.kill()
        server.wait()
    # Nothing in so short a text repeats, so the drafts can only have come from the file.
    assert reply["timings"]["draft_n_accepted"] > 0


def complete(server, port, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    body = json.dumps({"prompt": PROMPT, "n_predict": 4, "temperature": 0}).encode()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if "listening" in log.read_text(errors="replace"):
            with suppress(OSError):  # It may still be loading the model.
                address = f"http://127.0.0.1:{port}/completion"
                return json.load(direct.open(address, body, PATIENCE_SECONDS))
        time.sleep(0.2)
    pytest.fail(log.read_text(errors="replace")[-2000:])
