import json
import os
from datetime import date, datetime

import numpy as np
import pytest

import workbench as wb
from tests.support import run_cli
from workbench.core import storage, store


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
    return store.cache_dir()


def stored(kind, suffix=".bin", key="a" * 64):
    return store.stored(kind, key, suffix, lambda path: path.write_text("12345"))


def built(path):
    np.save(path, np.arange(50))
    return wb.build_cache(path)


def test_it_names_what_it_holds_and_what_it_removes(tmp_path):
    cache = built(tmp_path / "mine.npy")
    model = stored("models", "-Tiny.gguf", "b" * 16)
    listed = json.loads(run_cli("storage", "--json").stdout)
    assert listed["bytes"] == cache.path.stat().st_size + 5
    names = [entry["name"] for kind in listed["kinds"] for entry in kind["entries"]]
    assert names == ["Tiny.gguf", "mine.npy (llama)"]
    removed, left = run_cli("storage", "--prune").stdout.split(" holds ")
    assert "mine.npy" in removed
    assert "Tiny.gguf" in left
    assert (cache.path.exists(), model.exists()) == (False, True)
    assert storage.survey(prune=True, everything=True)["removed_bytes"] == 5
    assert not model.exists()


def test_pruning_leaves_what_is_not_ours_or_is_being_written(folder):
    busy, edited = stored("tokens"), stored("caches")
    edited.write_text("now the user's own")
    theirs = [folder / "thesis.txt", folder / "caches/notes", folder / "tokens" / ("c" * 64)]
    for path in theirs:
        path.write_text("mine")
    (dead := folder / ".workbench-partial-dead").mkdir()
    (dead / "half").write_text("123")
    lock = busy.with_name(f".{busy.name}.lock")
    with store.locked(lock), store.scratch_folder(folder / "tokens") as live:
        assert storage.survey(prune=True, everything=True)["removed_bytes"] == 3
        assert all(path.exists() for path in [*theirs, busy, edited, live])
    assert not dead.exists()


def test_a_stopped_build_of_the_server_is_pruned_but_not_a_running_one(folder):
    (tree := folder / "servers/unfinished-abc").mkdir(parents=True)
    (tree / "log").write_text("1234")
    with store.locked(folder / "servers/.building.lock"):
        assert storage.survey(prune=True)["removed_bytes"] == 0
    assert storage.survey()["bytes"] == 4
    assert storage.survey(prune=True)["removed_bytes"] == 4
    assert not tree.exists()


def test_an_entry_is_listed_with_its_source_and_its_last_use(tmp_path):
    cache = built(tmp_path / "mine.npy")
    cache.as_format("native")
    for note in cache.path.parent.glob(".*.note"):
        os.utime(note, (datetime(2020, 1, 2, 12).timestamp(),) * 2)
    built(tmp_path / "mine.npy")
    [caches] = [kind for kind in storage.survey()["kinds"] if kind["kind"] == "caches"]
    found = {one["name"]: (one["source"], one["last_used"]) for one in caches["entries"]}
    source = str((tmp_path / "mine.npy").resolve())
    assert found == {
        "mine.npy (llama)": (source, date.today().isoformat()),
        "mine.npy (native)": (source, "2020-01-02"),
    }
