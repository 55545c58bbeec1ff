import hashlib

import numpy as np
import polars as pl
import pytest

import workbench as wb
from tests.support import reference_file
from tests.text.samples import PROSE
from workbench.core import progress, store
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.corpora import builtin
from workbench.text import hub


@pytest.fixture
def prose(tmp_path, small):
    (tmp_path / "prose.txt").write_text(PROSE * 100)
    return wb.corpus(tmp_path / "prose.txt", tokenizer=small)


@pytest.fixture
def wikitext(tmp_path, monkeypatch):
    """Serves rows in place of the hub's files."""

    def serve(*shards):
        names = [*builtin.WIKITEXT_FILES["train"], *builtin.WIKITEXT_FILES["test"]]
        for name, rows in zip(names, shards, strict=True):
            pl.DataFrame({"text": rows}).write_parquet(tmp_path / name)

    def download(repo, filename, *, revision, repo_type):
        assert (repo, revision[:8], repo_type) == ("Salesforce/wikitext", "b08601e0", "dataset")
        return tmp_path / filename.removeprefix("wikitext-103-raw-v1/")

    monkeypatch.setattr(hub, "download", download)
    return serve


def test_stdlib_holds_out_whole_files(small):
    corpus = wb.corpus(tokenizer=small)
    static, replay = corpus.static_part, corpus.replay_part
    assert not set(static.files) & set(replay.files)
    assert set(corpus.files) == {*static.files, *replay.files}
    assert not any("site-packages" in path.parts for path in corpus.files)
    assert 990_000 < replay.size_bytes < 1_010_000 < static.size_bytes


def test_wikitext_splits_and_nested_prefixes(wikitext, read, small):
    wikitext(["", " = One = \n"], ["", " two\n"], [" test\n", ""])
    corpus = wb.corpus("wikitext-103", tokenizer=small)
    assert read(corpus) == read(corpus.static_part) == " \n = One = \n \n two\n"
    assert read(corpus.replay_part) == read("wikitext-103-test") == " test\n \n"
    assert read(corpus.prefix(13e-6)) == " \n = One = \n"
    assert read(corpus.prefix(18e-6)) == " \n = One = \n \n"
    assert corpus.prefix(18e-6).prefix(13e-6).key == corpus.prefix(13e-6).key
    assert corpus.prefix(19e-6) is corpus


def test_wikitext_rows_give_back_the_original_file(wikitext, small):
    original = reference_file("wiki.test.raw").read_bytes()
    rows = ["" if line == " \n" else line for line in original.decode().splitlines(True)]
    wikitext(["a"], ["b"], rows)
    corpus = wb.corpus("wikitext-103-test", tokenizer=small)
    assert corpus.content_hash == hashlib.sha256(original).hexdigest()


def test_held_out_tail_starts_on_a_line(prose, read):
    static, replay = read(prose.static_part), read(prose.replay_part)
    assert static + replay == PROSE * 100 and static.endswith("\n")
    assert len(replay) == pytest.approx(len(PROSE) * 20, abs=len(PROSE))


def test_long_line_is_cut_between_characters(tmp_path, read, small):
    (tmp_path / "line").write_text("中" * 100)
    assert read(wb.corpus(tmp_path / "line", tokenizer=small).prefix(100e-6)) == "中" * 33


def test_tokens_are_stored_by_content_and_rebuilt_if_damaged(prose, empty_cache, monkeypatch):
    streamed = np.concatenate(list(prose.token_blocks()))
    assert np.array_equal(prose.tokens(), streamed)
    (entry,) = (store.cache_dir() / "tokens").glob("*.npy")
    entry.write_bytes(entry.read_bytes()[:-4] + b"\1\0\0\0")
    with pytest.warns(WorkbenchWarning, match="damaged"):
        assert np.array_equal(prose.tokens(), streamed)
    monkeypatch.setattr("workbench.corpora.corpus.encode_stream", None)
    renamed = wb.corpus(prose.files[0].rename(empty_cache / "other"), tokenizer=prose.tokenizer)
    assert np.array_equal(renamed.tokens(), streamed)
    assert np.array_equal(np.concatenate(list(renamed.token_blocks())), streamed)


def test_file_edited_after_opening_is_not_stored_under_its_old_hash(prose, empty_cache, read):
    assert prose.content_hash
    prose.files[0].write_text("edited")
    with pytest.raises(InputError, match="changed"):
        prose.tokens()
    assert read(prose.files[0]) == "edited"


def test_tokenising_reports_progress_and_can_be_stopped(prose, empty_cache):
    def stop(label, done, total):
        if label.startswith("Tokenising") and done == total:
            raise KeyboardInterrupt

    with progress.reporting_to(stop), pytest.raises(KeyboardInterrupt):
        prose.tokens()
    assert not list(empty_cache.glob("tokens/*.npy"))


@pytest.mark.parametrize("dtype", ["<u2", ">i4", "<i8"])
def test_ids_need_no_tokenizer(tmp_path, dtype):
    np.save(tmp_path / "ids.npy", np.arange(100).astype(dtype))
    corpus = wb.corpus(tmp_path / "ids.npy")
    assert corpus.tokenizer is None and corpus.key == wb.corpus(range(100)).key
    assert corpus.static_part.tokens().tolist() == list(range(80))
    assert corpus.replay_part.prefix(8e-6).tokens().tolist() == [80, 81]


@pytest.mark.parametrize("count", [5, 9, 1001, 600_001])
def test_parts_of_ids_hold_whole_ids_even_if_they_look_like_spaces(tmp_path, count):
    ids = np.resize([0x20, 0x0A, 0x0A0A0A], count) % 2**21
    np.save(tmp_path / "ids.npy", ids)
    for corpus in (wb.corpus(ids), wb.corpus(tmp_path / "ids.npy")):
        assert np.array_equal(corpus.static_part.tokens(), ids[: count - count // 5])
        assert np.array_equal(corpus.replay_part.tokens(), ids[count - count // 5 :])
        assert corpus.prefix(11e-6).tokens().tolist() == [0x20, 0x0A]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([], "empty"),
        ([0.5], "integers"),
        ([[1, 2], [3, 4]], "one sequence"),
        ([1, -100], "-100 at position 1"),
        ([2**31], "outside"),
        ([None], "not a whole .npy"),
        ([99_999], "beyond"),
    ],
)
def test_bad_ids_are_refused(tmp_path, small, ids, cause):
    np.save(tmp_path / "ids.npy", np.array(ids))
    with pytest.raises(InputError, match=rf"ids\.npy.*{cause}"):
        wb.corpus(tmp_path / "ids.npy", tokenizer=small)


def test_cut_npy_is_refused(tmp_path):
    np.save(tmp_path / "ids.npy", np.arange(4))
    whole = (tmp_path / "ids.npy").read_bytes()
    for length in range(len(whole)):
        (tmp_path / "ids.npy").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"ids\.npy"):
            wb.corpus(tmp_path / "ids.npy")


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("wikitext", {}, "one of stdlib, wikitext-103"),
        ("stdlib", {"reading": "raw"}, "text, exact or llama"),
        ("stdlib", {"encoding": "klingon"}, "not an encoding"),
        ([], {}, "empty"),
    ],
)
def test_bad_arguments(source, options, cause):
    with pytest.raises(InputError, match=cause):
        wb.corpus(source, **options)
