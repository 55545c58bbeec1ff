import json
import resource
import subprocess
import sys

import numpy as np
import pytest

from tests.drafting.caches.files import MAX_COUNT, counted, read_llama, write_llama, zipf_ids
from tests.support import run_cli
from workbench.drafting.caches.records import FORMATS

COUNTS = {(1, 2): {3: MAX_COUNT}}


@pytest.fixture
def cache_command(tmp_path, monkeypatch):
    """Runs `workbench cache ...`; gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = run_cli("cache", *arguments)
        return done.returncode, done.stdout, done.stderr

    return run


def test_build_convert_merge_and_info(cache_command, tmp_path, monkeypatch):
    def facts(*arguments):
        code, out, err = cache_command(*arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    monkeypatch.setenv("HOME", str(tmp_path))
    ids = zipf_ids(2000)
    np.save("ids.npy", ids)
    built = facts("build", "ids.npy", "-o", "~/缓存 one", "--memory", 64)
    assert (built["format"], built["ngrams"]) == ("llama", len(counted(ids)))
    assert built == facts("info", "缓存 one")

    converted = facts("convert", "缓存 one", "-o", "two", "--format", "native")
    assert (converted["format"], converted["pairs"]) == ("native", built["pairs"])
    assert facts("merge", "缓存 one", "two", "-o", "sum")["bytes"] == built["bytes"]
    assert read_llama(tmp_path / "sum")[1, 1][1] == 2 * counted(ids)[1, 1][1]
    assert f"{built['pairs']:,}" in cache_command("info", "sum")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("merge a b", "--output"),
        ("build ids.npy", "--output"),
        ("build ids.npy -o absent/out", "no folder"),
        ("build ids.npy -o .", "a folder"),
        ("build ids.npy -o ids.npy", "also an input"),
        ("build empty.txt -o b", "empty"),
        ("build ids.npy -o b --memory 0", "memory"),
        ("convert a -o b --format gguf", "llama, constmap, native"),
        ("merge a absent -o b", "absent"),
        ("info ids.npy", "not an n-gram cache"),
    ],
)
def test_a_mistake_exits_2_and_changes_nothing(arguments, cause, cache_command, tmp_path):
    write_llama(tmp_path / "a", COUNTS)
    write_llama(tmp_path / "b", {(4, 5): {6: 7}})
    np.save("ids.npy", [1, 2, 3])
    (tmp_path / "empty.txt").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    code, out, err = cache_command(*arguments.split(), "--json")
    assert (code, out) == (2, "")
    assert cause in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("options", [*(f"--format={name}" for name in FORMATS), "--memory=1"])
def test_a_full_disk_exits_2_and_leaves_the_old_file(options, tmp_path):
    old = write_llama(tmp_path / "out", COUNTS)
    np.save(tmp_path / "ids.npy", np.arange(100_000))
    arguments = ["cache", "build", tmp_path / "ids.npy", "-o", old, options]
    result = subprocess.run(
        [sys.executable, "-B", "-m", "workbench", *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert result.returncode == 2
    assert str(old) in result.stderr and "File too large" in result.stderr
    assert "partial" not in result.stderr and "Traceback" not in result.stderr
    assert read_llama(old) == COUNTS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ids.npy", "out"]
