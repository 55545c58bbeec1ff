"""Bad files, bad places and bad luck: a clear error each time, and nothing lost."""

import os
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from tests.drafting.caches.files import counted, llama_record, read_llama, write_llama, zipf_ids
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import reporting_to
from workbench.drafting.caches.operations import cache_from_counts
from workbench.drafting.caches.records import FORMATS, Budget, Tally

each_format = pytest.mark.parametrize("format", FORMATS)
SOUND = llama_record((1, 2), [(3, 4)])
COUNTS = {(1, 2): {3: 4, 5: 6}}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SOUND + SOUND[:7], "ends inside the key"),
        (SOUND + SOUND[:-1], "ends inside the followers"),
        (llama_record((1, 2), [(3, 4)], length=2_000_000), "cut short"),
        (llama_record((1, 2), [(3, 4)], length=2**31 - 1), "follower count of 2147483647"),
        (llama_record((1, 2), []), "follower count of 0"),
        (llama_record((1, 2), [], length=-1), "follower count of -1"),
        (llama_record((1, 2), [(3, 0)]), "count of 0"),
        (llama_record((1, 2), [(3, -5)]), "count of -5"),
        (llama_record((1, 2), [(-1, 5)]), "token id -1 at byte 20"),
        (llama_record((1, -1, 2), [(3, 5)]), "token id -1 at byte 4"),
        (llama_record((), [(3, 5)]), "token id -1 at byte 0"),
        (llama_record((1, 2**21), [(3, 5)]), "token id 2097152"),
        (b"Twelve bytes", "is text"),
        ("\ufeffПривет, мир\r\n".encode() * 9, "is text"),
        ("Saved by Notepad".encode("utf-16"), "is text"),
        (b"GGUF\3\0\0\0" + bytes(64), "is a GGUF model"),
        (b"\x93NUMPY\1\0" + bytes(64), "array of token ids"),
        (b"ggngcmap" + struct.pack("<2Q", 2**61, 40) + bytes(40), "header promises"),
        (b"ggngcmap" + struct.pack("<2Q", 1, 2**64 - 8), "header promises"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(content, cause, tmp_path):
    path = tmp_path / "bad.bin"
    path.write_bytes(content)
    for use in [
        lambda: wb.open_cache(path),
        lambda: wb.merge_caches([path], path),
        lambda: wb.Drafter(dynamic=path),
    ]:
        with pytest.raises(InputError, match=f"bad.bin.*{cause}"):
            use()
    assert path.read_bytes() == content


@each_format
def test_a_file_cut_anywhere_is_refused(format, tmp_path):
    path = cache_from_counts(COUNTS, tmp_path / "cut", format=format).path
    for size in range(path.stat().st_size - 1, 0, -1):
        os.truncate(path, size)
        with pytest.raises(InputError, match=r"cut.*cut short"):
            wb.open_cache(path)


@pytest.mark.parametrize("format", ["constmap", "native"])
def test_info_finds_any_changed_byte_that_a_checksum_covers(format, tmp_path):
    path = cache_from_counts(COUNTS, tmp_path / "changed", format=format).path
    sound = path.read_bytes()
    unprotected_pairs = range(24, 40) if format == "constmap" else ()
    for at in set(range(len(sound))) - set(unprotected_pairs):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        with pytest.raises(InputError, match="changed"):
            wb.open_cache(path).info()


def test_a_constmap_with_a_count_of_zero_is_refused(tmp_path):
    path = cache_from_counts(COUNTS, tmp_path / "map", format="constmap").path
    path.write_bytes(path.read_bytes()[:28] + bytes(4) + path.read_bytes()[32:])
    with pytest.raises(InputError, match="count of 0"):
        wb.open_cache(path)


def test_an_empty_file_is_an_empty_cache_with_a_warning(tmp_path):
    with pytest.warns(WorkbenchWarning, match="is empty"):
        assert wb.open_cache(write_llama(tmp_path / "empty", {})).info()["ngrams"] == 0


@pytest.mark.filterwarnings("ignore:.*skipping 1")
def test_a_cache_can_be_rebuilt_inside_its_corpus_folder(word_tokenizer, tmp_path):
    folder, tokenizer = tmp_path / "notes", word_tokenizer("a", "b")
    folder.mkdir()
    (folder / "text").write_text("a b a")
    for _ in range(2):
        cache = wb.build_cache(wb.corpus(folder, tokenizer=tokenizer), folder / "cache")
        assert read_llama(cache.path) == {(0, 1): {0: 1}}


def test_only_files_are_caches(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in [("pipe", "pipe or device"), (".", "folder"), ("absent", "No such file")]:
        with pytest.raises(InputError, match=cause):
            wb.open_cache(tmp_path / name)


@pytest.mark.parametrize("ids", [[], [1, 2]])
def test_a_corpus_without_a_follower_leaves_the_old_file(ids, tmp_path):
    old = write_llama(tmp_path / "cache", COUNTS)
    with pytest.raises(InputError, match=r"empty|too short"):
        wb.build_cache(ids, old)
    assert (read_llama(old), names_in(tmp_path)) == (COUNTS, ["cache"])


def test_an_output_that_is_an_input_is_refused(word_tokenizer, tmp_path):
    text, cache = tmp_path / "text", write_llama(tmp_path / "cache", COUNTS)
    text.write_text("a b a b")
    (tmp_path / "link").symlink_to(text)
    corpus = wb.corpus(text, tokenizer=word_tokenizer("a", "b"))
    for write in [
        lambda: wb.build_cache(corpus, text),
        lambda: wb.build_cache(corpus, tmp_path / "link"),
        lambda: wb.build_cache(corpus, corpus.tokenizer.path),
        lambda: wb.convert_cache(cache, cache, format="native"),
        lambda: wb.merge_caches([cache], cache, format="constmap"),
    ]:
        with pytest.raises(InputError, match="also an input"):
            write()
    assert (text.read_text(), read_llama(cache)) == ("a b a b", COUNTS)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_build_leaves_the_old_file_and_a_clean_next_run(stop, tmp_path):
    old = write_llama(tmp_path / "cache", COUNTS)
    script = f"""
import os, numpy, workbench as wb
from workbench.drafting.caches.records import Tally
write = Tally.write
def write_then_stop(*arguments):
    write(*arguments)
    os.kill(os.getpid(), {int(stop)})
Tally.write = write_then_stop
wb.build_cache(numpy.arange(100_000), {str(old)!r}, memory_mb=1)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -stop
    assert read_llama(old) == COUNTS
    wb.build_cache([1, 2, 3], old)
    assert (read_llama(old), names_in(tmp_path)) == ({(1, 2): {3: 1}}, ["cache"])


@each_format
@pytest.mark.filterwarnings("ignore:A constmap's map")
def test_the_stop_button_ends_a_write_and_the_next_one_works(format, tmp_path, monkeypatch):
    def stop(label, done, total):
        if label == "Writing the cache":
            raise KeyboardInterrupt

    monkeypatch.setattr("workbench.core.binding._POLL_SECONDS", 0)
    old = write_llama(tmp_path / "cache", COUNTS)
    with reporting_to(stop), pytest.raises(KeyboardInterrupt):
        wb.build_cache(zipf_ids(2_000_000), old, format=format, memory_mb=32)
    assert (read_llama(old), names_in(tmp_path)) == (COUNTS, ["cache"])
    assert wb.build_cache([1, 2, 3], old, format=format).info()["pairs"] == 1


def test_two_threads_share_one_stored_entry_and_one_cache():
    ids = zipf_ids(50_000, seed=12)

    def build_and_use(_):
        cache = wb.build_cache(ids, format="native")
        return cache.path, dict(cache.as_format("llama").followers(1, 1).rows())

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(build_and_use, range(4)))
    assert outcomes == [(outcomes[0][0], counted(ids)[1, 1])] * 4


def test_closing_a_count_under_another_thread_raises(tmp_path):
    tally = Tally(2, Budget.of(1), tmp_path)
    threading.Timer(0.02, tally.close).start()
    with pytest.raises(InputError, match="closed"):
        while True:
            tally.add_tokens(np.arange(50_000, dtype=np.int32))
            time.sleep(0.001)
