import gzip
import struct
import subprocess
import sys

import pytest

import workbench as wb
from workbench.core.errors import InputError
from workbench.corpora import corpus

CAPPED = """
import resource, sys, psutil, workbench as wb
from workbench.core.errors import InputError
from workbench.text.gguf_metadata import read_metadata
readers = [wb.load_results, wb.tokenizer, read_metadata, wb.corpus]
cap = psutil.Process().memory_info().vms + (1 << 30)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for read, path in zip(readers, sys.argv[1:], strict=True):
    try:
        read(path)
    except InputError as error:
        print(error)
"""


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce RLIMIT_AS")
def test_inputs_past_their_limits_are_refused_within_a_gigabyte(tmp_path):
    one_list = b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 0, 200_000_000)
    row = tmp_path / "row.jsonl.gz"
    row.write_bytes(gzip.compress(b'{"text": "') + gzip.compress(b"word " * 2_000_000) * 200)
    files = [
        sparse(tmp_path / "results.json", b"{", 2 << 30),
        sparse(tmp_path / "tokenizer.json", b"{", 2 << 30),
        sparse(tmp_path / "model.gguf", one_list, 210_000_000),
        row,
    ]
    run = subprocess.run([sys.executable, "-c", CAPPED, *files], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    limits = ["50 MB", "256 MiB", "8,388,608 items", "200,000,000 characters"]
    for limit, message in zip(limits, run.stdout.splitlines(), strict=True):
        assert limit in message


def test_a_corpus_larger_than_memory_is_not_loaded_whole(tmp_path, monkeypatch):
    (path := tmp_path / "text.txt").write_text("some words\n" * 100)
    monkeypatch.setattr(corpus, "total_bytes", lambda: 1000)
    with pytest.raises(InputError, match="too much to hold"):
        wb.corpus(path).tokens()
