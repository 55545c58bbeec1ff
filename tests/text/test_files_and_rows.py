import gzip
import json
import zipfile

import polars as pl
import pytest

from workbench.core.errors import InputError
from workbench.text import files, rows

PAIRS = [{"prompt": "a, b;\n“c”", "answer": "d"}, {"prompt": "e", "answer": "f"}]
HEADINGS = ("prompt", "answer")


def read(path, **options):
    format = rows.format_of(path, headings=HEADINGS)
    return list(rows.read_rows(path, format, headings=HEADINGS, **options))


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("user.json", '{"email": "not a chat"}')
        archive.writestr("export/conversations.json", json.dumps(PAIRS))


WRITERS = {
    "a.jsonl": lambda path: pl.DataFrame(PAIRS).write_ndjson(path),
    "a.JSON.gz": lambda path: path.write_bytes(gzip.compress(json.dumps(PAIRS, indent=1).encode())),
    "json.txt": lambda path: path.write_text(json.dumps(PAIRS), "utf-16"),
    "a.csv": lambda path: pl.DataFrame(PAIRS).write_csv(path, separator=";", include_bom=True),
    "csv.txt": lambda path: pl.DataFrame(PAIRS).write_csv(path, line_terminator="\r\n"),
    "a.tsv": lambda path: pl.DataFrame(PAIRS).write_csv(path, separator="\t"),
    "parquet": lambda path: pl.DataFrame(PAIRS).write_parquet(path),
    "zip": write_zip,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path):
    WRITERS[name](tmp_path / name)
    found = read(tmp_path / name)
    assert [row.value for row in found] == PAIRS
    assert all(row.place.startswith(name) for row in found)


@pytest.mark.parametrize("text", ["", "A prompt, with a comma\nand more", "[1] A footnote"])
def test_other_text_has_no_format(text, tmp_path):
    (tmp_path / "notes").write_text(text)
    assert rows.format_of(tmp_path / "notes", headings=HEADINGS) is None


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.jsonl", '\n{"prompt": "a"}\n{"prompt": cut\n{"prompt": "b"}', "not JSON"),
        ("a.csv", "prompt\na\none,too many\nb", "2 cells under 1 headings"),
        ("a.csv", 'prompt\na\n"one"two\nb', "quotes do not pair up"),
    ],
)
@pytest.mark.parametrize("block_bytes", [5, 1000])
def test_reading_goes_on_after_a_damaged_row(
    name, text, reason, block_bytes, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    (tmp_path / name).write_text(text)
    first, damaged, last = read(tmp_path / name)
    assert (first.value, last) == ({"prompt": "a"}, (f"{name}, line 4", {"prompt": "b"}))
    with pytest.raises(InputError, match=f"{name}, line 3.*{reason}"):
        list(rows.undamaged([first, damaged]))


def test_a_file_cannot_unpack_past_the_limit(tmp_path):
    (path := tmp_path / "text").write_bytes(gzip.compress(b"a" * 10**6))
    assert files.read_text(path, most=10**6) == "a" * 10**6
    with pytest.raises(InputError, match="over 999,999 characters"):
        files.read_text(path, most=10**6 - 1)
    write_zip(path)
    with pytest.raises(InputError, match="over 10 bytes"):
        read(path, most=10)
