import bz2
import gzip
import json
import lzma

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.text.samples import PROSE
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.corpora.sources import as_llama_cpp_reads
from workbench.text import files

SAVED_AS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 BE": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16 without BOM": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "joined with BOMs": lambda text: b"".join(s.encode("utf-8-sig") for s in text.splitlines(True)),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz of UTF-16 with CRLF": lambda text: lzma.compress(
        text.replace("\n", "\r\n").encode("utf-16")
    ),
}


def lines_of(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.fixture
def file(tmp_path):
    def write(content, name="corpus.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Puts block boundaries inside characters, line ends and rows."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 67)


@pytest.mark.parametrize("form", SAVED_AS)
def test_same_result_however_it_was_saved(file, read, small, form, small_blocks):
    text, rows = PROSE * 70, lines_of({"text": PROSE}) * 70
    plain = wb.corpus(file(text, "plain"), tokenizer=small)
    for path in (file(SAVED_AS[form](text)), file(SAVED_AS[form](rows), "rows.jsonl")):
        assert wb.corpus(path, tokenizer=small).key == plain.key
        assert read(path) == text


@pytest.mark.parametrize(
    "text",
    [
        *("€5", "┌──┐🙂→", "a" * 200 + "é", "a" * 66 + "🙂中" * 40),
        *("\x1b[1mé\x1b[0m\n" * 9, "# coding: latin-1\né", "a" * 60 + "\0" + "a" * 200 + "é"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_utf8_is_never_taken_for_another_encoding(file, read, text, small_blocks):
    assert read(file(text)) == text


def test_exact_reading_keeps_bytes(file, read):
    assert read(file(b"\xef\xbb\xbfa\r\n\0\\n\n"), reading="exact") == "\ufeffa\r\n\0\\n\n"
    assert read(file(b"a\xe4\xb8b"), reading="exact") == "a\ufffd\ufffdb"


def test_llama_reading_drops_one_newline_and_unescapes(file, read):
    assert read(file(b"a\\tb\\\\n\\x41\\q\r\n\n"), reading="llama") == "a\tb\\nA\\q\r\n"


@given(st.lists(st.text("\\xn41\n", max_size=9).map(str.encode), max_size=8))
def test_unescaping_ignores_block_boundaries(blocks):
    at_once = b"".join(as_llama_cpp_reads([b"".join(blocks)]))
    assert b"".join(as_llama_cpp_reads(blocks)) == at_once


@pytest.mark.parametrize(
    "text", [PROSE, "ascii\n" * 50 + PROSE, "café", "€5", "“Hi there”", "½ ± 5°"]
)
def test_windows_1252_is_read_with_a_warning(file, read, text, small_blocks):
    with pytest.warns(WorkbenchWarning, match="Windows-1252"):
        assert read(file(text.encode("cp1252"))) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, мир\n", "cp1251"),
        ("Привет, мир\n" * 5, "koi8_r"),
        ("你好，世界\n", "gbk"),
        ("こんにちは\n", "sjis"),
        ("これは日本語のテキストです\n", "sjis"),
        ("“Hi”", "cp1252"),  # These four bytes are sound Shift JIS too.
    ],
)
def test_other_encodings_are_named_not_guessed(file, read, text, encoding):
    with pytest.raises(InputError, match="encoding="):
        read(file(text.encode(encoding)))
    assert read(file(text.encode(encoding)), encoding=encoding) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (gzip.compress(b""), "empty"),
        (gzip.compress(PROSE.encode())[:-9], "cut short"),
        ("é é é".encode() + b"\xff end", "at byte 8"),
        (PROSE.encode() + b"\xff and more plain English words", f"at byte {len(PROSE.encode())}"),
        ("é 中".encode()[:-1], "inside a character"),
        (b"GGUF\3\0\0\0", "a GGUF model"),
        (bytes(range(256)) * 4, "binary"),
        (b"PAR1\x15 cut", "Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_named_with_its_cause(file, read, content, cause):
    with pytest.raises(InputError, match=rf"corpus\.txt.*{cause}"):
        read(file(content))


def test_folder_is_read_in_order_and_skips_are_counted(file, read, small, tmp_path):
    file("second", "docs/b/inner.py")
    file(b"\xef\xbb\xbffirst\r\n", "docs/a.txt")
    file(gzip.compress(lines_of({"text": "third"}).encode()), "docs/c.jsonl.gz")
    file("hidden", "docs/.git/config")
    file(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "docs/image.png")
    (tmp_path / "docs" / "loop").symlink_to(tmp_path / "docs")
    with pytest.warns(WorkbenchWarning, match="reading 3 files and skipping 3 .1 binary, 1 hidden"):
        corpus = wb.corpus(tmp_path / "docs", tokenizer=small)
    assert read(corpus) == "first\nsecond\nthird\n"
    assert [path.name for path in corpus.files] == ["a.txt", "inner.py", "c.jsonl.gz"]


def test_paths_with_home_spaces_and_other_scripts(file, read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    file(PROSE, "my 文書/naïve [1].txt")
    pl.DataFrame({"text": [PROSE]}).write_parquet(tmp_path / "my 文書/a [1]*.parquet")
    assert read("~/my 文書/naïve [1].txt") == read("~/my 文書/a [1]*.parquet") == PROSE


CHAT = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "two"}]
CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"arguments": "two"}}]}
PARTS = {"role": "user", "content": [{"type": "text", "text": "one"}, {"type": "image_url"}]}


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        ([{"id": 1, "Text": "one\r\n"}, {"Text": None}, {"Text": ""}, {"Text": "two"}], None),
        ([{"id": "a", "body": "one"}, {"id": "b", "body": "two"}], None),
        ([{"messages": CHAT}], None),
        ([{"conversations": [{"from": "human", "value": "one"}, {"value": "two"}]}], None),
        (
            [{"messages": [PARTS]}, {"messages": [{"role": "a", "content": [{"text": "two"}]}]}],
            None,
        ),
        ([{"messages": [CHAT[0], CALL]}], None),
        ([{"question": "one", "answer": "two", "text": "no"}], "question,answer"),
        ([{"reply": {"body": "one\ntwo"}}], "reply.body"),
    ],
)
def test_columns_and_chats(file, read, tmp_path, rows, column):
    pl.DataFrame(rows, strict=False).write_parquet(tmp_path / "table")
    assert read(tmp_path / "table", column=column) == "one\ntwo\n"
    assert read(file(lines_of(*rows), "rows.jsonl"), column=column) == "one\ntwo\n"
    assert read(file(json.dumps(rows, indent=2), "rows.jsonl"), column=column) == "one\ntwo\n"


def test_json_lines_as_people_paste_them(file, read, small_blocks):
    pasted = "```jsonl\n// " + "note " * 20 + '\n{"id": 1}\n\n{"text": "one"},\n'
    pasted += lines_of({"messages": CHAT[1:]}) + "```"
    with pytest.warns(WorkbenchWarning, match="Skipped 1 rows without text, .*jsonl, line 3"):
        assert read(file(pasted, "rows.jsonl")) == "one\ntwo\n"


@pytest.mark.parametrize(
    ("content", "column", "cause"),
    [
        (lines_of({"text": "a"}) * 40 + '{"text": "cut', None, "line 41: It is not JSON"),
        (lines_of({"a": "x", "b": "y"}), None, "column= with one or more of: a, b"),
        (lines_of({"a": "x"}), "b", "no column 'b'"),
        (lines_of({"text": 7}), None, "line 1, holds a value of type int"),
        (lines_of({"text": None}), None, "empty"),
    ],
    ids=["cut", "ambiguous", "absent", "number", "null"],
)
def test_bad_rows_are_named(file, read, content, column, cause, small_blocks):
    with pytest.raises(InputError, match=rf"rows\.jsonl.*{cause}"):
        read(file(content, "rows.jsonl"), column=column)
