"""The cache folder, version 1, as each release left it after building caches from notes.txt."""

import json
import shutil
from pathlib import Path

import pytest

import workbench as wb
from tests.support import run_cli

SAMPLES = Path(__file__).parent / "cache_folder"


@pytest.fixture(params=["3782ac8", "9e11d40"])
def release(request, empty_cache):
    shutil.copytree(SAMPLES / request.param, empty_cache)
    return request.param


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("[ct]*s/[!.]*")}


def notes():
    return wb.corpus(SAMPLES / "notes.txt", tokenizer=SAMPLES / "tokenizer.json")


@pytest.mark.filterwarnings("error")
def test_its_entries_are_used_and_none_is_made_again(release, empty_cache):
    before, corpus = entries(empty_cache), notes()
    assert corpus.tokenizer.decode(corpus.tokens()) == (SAMPLES / "notes.txt").read_text()
    cache = wb.build_cache(corpus)
    assert cache.info()["ngrams"] == cache.as_format("native").info()["ngrams"] == 86
    assert len(before) == 4
    assert entries(empty_cache) == before


def test_an_entry_that_has_changed_is_made_again(release, empty_cache):
    [tokens] = empty_cache.glob("tokens/*.npy")
    whole = tokens.read_bytes()
    tokens.write_bytes(whole[:-4] + bytes(4))
    with pytest.warns(match="damaged"):
        assert len(notes().tokens()) == 132
    assert tokens.read_bytes() == whole


def test_storage_lists_it_and_prunes_all_of_it(release, empty_cache):
    listed = json.loads(run_cli("storage", "--json").stdout)
    assert listed["bytes"] == sum(path.stat().st_size for path in empty_cache.glob("*/[!.]*"))
    kinds = {kind["kind"]: kind["entries"] for kind in listed["kinds"]}
    [tokens] = kinds["tokens"]
    assert set(tokens) == {"name", "source", "path", "bytes", "last_used", "removed"}
    if release == "9e11d40":
        assert (tokens["name"], Path(tokens["source"]).name) == ("notes.txt (npy)", "notes.txt")
    else:
        assert kinds["downloads"][0]["name"] == "notes.txt"

    pruned = json.loads(run_cli("storage", "--prune", "--all", "--json").stdout)
    assert (pruned["removed_bytes"], pruned["bytes"]) == (listed["bytes"], 0)
    assert [path for path in empty_cache.rglob("*") if path.is_file()] == []
