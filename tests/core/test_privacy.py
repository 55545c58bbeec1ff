"""What is stored of a user's text is theirs alone, and goes when they prune."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest

import workbench as wb
from tests.support import program, run_cli
from tests.text.samples import PROSE
from workbench.core import store
from workbench.core.spreadsheet import inert


@pytest.fixture
def public(monkeypatch):
    """A folder that anyone can enter, unlike pytest's own, with a text and the cache folder."""
    usual = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "notes.txt").write_text(PROSE)
        monkeypatch.setenv("WORKBENCH_CACHE", str(folder / "cache"))
        yield folder
    os.umask(usual)


def mode(path):
    return path.stat().st_mode & 0o7777


def prompts():
    return store.stored("transcripts", "a" * 64, ".jsonl", lambda path: path.write_text("[1, 2]"))


@pytest.mark.parametrize("before", [None, 0o755, 0o777])
def test_the_cache_folder_is_its_owners_alone(public, small, before):
    cache = public / "cache"
    if before:
        cache.mkdir()
        cache.chmod(before)
    wb.corpus(public / "notes.txt", tokenizer=small).tokens()
    assert mode(cache) == 0o700
    assert [mode(path) for path in cache.glob("tokens/*.npy")] == [0o600]


@pytest.mark.parametrize(("shared", "is_home"), [(0o1777, False), (0o755, True)])
def test_a_folder_that_others_need_stays_open_but_not_our_part(
    public, monkeypatch, shared, is_home
):
    (public / "cache/tokens").mkdir(parents=True)
    (public / "cache").chmod(shared)
    if is_home:
        monkeypatch.setenv("HOME", str(public / "cache"))
    assert mode(prompts()) == 0o600
    assert (mode(public / "cache"), mode(public / "cache/tokens")) == (shared, 0o700)


@pytest.mark.parametrize(
    ("text", "folder", "expected"),
    [(0o644, 0o755, 0o644), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600)],
)
def test_a_cache_is_as_private_as_its_text(public, small, text, folder, expected):
    (source := public / "mine/deep/notes.txt").parent.mkdir(parents=True)
    (public / "notes.txt").rename(source).chmod(text)
    (public / "mine").chmod(folder)
    built = wb.build_cache(wb.corpus(source, tokenizer=small), public / "built")
    converted = wb.convert_cache(built, public / "converted", format="native")
    merged = wb.merge_caches([built, converted], public / "merged")
    assert [mode(cache.path) for cache in (built, converted, merged)] == [expected] * 3


def test_what_a_drafter_learnt_is_private(public):
    with wb.Drafter() as drafter:
        drafter.append([1, 2, 3])
        drafter.merge()
        assert mode(drafter.save_dynamic(public / "learnt").path) == 0o600


def test_a_plain_prune_leaves_nothing_of_a_text_or_a_prompt(public, small):
    corpus = wb.corpus(public / "notes.txt", tokenizer=small)
    corpus.tokens()
    wb.build_cache(corpus).as_format("native")
    prompts()
    assert run_cli("storage", "--prune").returncode == 0
    assert [path for path in (public / "cache").rglob("*") if path.is_file()] == []


READ_ONLY = """
import sys, workbench as wb
from workbench.core import store
cache = store.cache_dir()
store.stored("tokens", "old", ".txt", lambda path: path.write_text("1")).unlink()
for folder in (cache / "tokens", cache):
    folder.chmod(0o500)
for work in (
    lambda: store.stored("tokens", "old", ".txt", print),
    lambda: store.stored("tokens", "new", ".txt", print),
    lambda: wb.build_cache([1, 2, 3]),
    lambda: store.write_file(cache / "picked-model.json", b""),
    lambda: store.scratch_folder(cache).__enter__(),
):
    try:
        work()
    except wb.WorkbenchError as error:
        print(error)
for folder in (cache / "tokens", cache):
    folder.chmod(0o700)
"""


def test_a_read_only_cache_folder_names_the_variable_that_moves_it(public):
    command = [sys.executable, "-c", READ_ONLY]
    if os.geteuid() == 0:  # Root would write there all the same.
        command = [program("setpriv"), "--bounding-set=-dac_override", *command]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    cause = f"Cannot write the cache folder {public / 'cache'}: Permission denied."
    assert said == [f"{cause} Set WORKBENCH_CACHE to another folder."] * 5


def test_a_frame_for_a_spreadsheet_holds_no_formula():
    formulas = ['=HYPERLINK("x")', "+1+cmd", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    others = ["maths", "a=b", "-1", "+0.5", "", None, "'tis"]
    frame = pl.DataFrame({"category": formulas + others, "gain": -1.5, "workload": "=log"})
    safe = inert(frame)
    assert safe["category"].to_list() == [f"'{text}" for text in formulas] + others
    assert safe.drop("category").unique().rows() == [(-1.5, "'=log")]
    assert inert(safe).equals(safe)
    assert inert(frame.select("gain")).equals(frame.select("gain"))
