import json
import sys
from itertools import pairwise

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.support import reference_file
from tests.text import samples
from tests.text.samples import PROSE, awkward_text, llama_cpp_ids
from workbench.core.errors import InputError, UnavailableError
from workbench.text import sentencepiece, tokenizer_json
from workbench.text.gguf_metadata import read_metadata, read_tensors
from workbench.text.pre_tokenizers import FAMILIES
from workbench.text.vocabulary import BYTE_SPELLINGS, Vocabulary


@pytest.fixture
def awkward(tmp_path):
    path = tmp_path / "awkward.txt"
    path.write_bytes(awkward_text().encode())
    return path


def our_ids(tokenizer, path, reading="exact"):
    return wb.corpus(path, tokenizer=tokenizer, reading=reading).tokens().tolist()


@pytest.mark.parametrize(
    ("name", "by_qwen", "by_smol"),
    [("wiki.test.raw", 299_078, 303_415), ("wiki.valid.txt", 270_674, 273_868)],
)
def test_wikitext_token_counts(smol, name, by_qwen, by_smol):
    assert len(our_ids(reference_file("qwen2-vocab.gguf"), reference_file(name), "text")) == by_qwen
    assert len(our_ids(smol, reference_file(name), "text")) == by_smol


def test_qwen2_agrees_with_llama_cpp(awkward):
    qwen = reference_file("qwen2-vocab.gguf")
    assert our_ids(qwen, awkward) == llama_cpp_ids(qwen, awkward)


def test_json_and_gguf_of_a_model_agree_with_each_other_and_llama_cpp(smol, awkward, tmp_path):
    description = json.loads(smol.path.read_bytes())
    converted = samples.gguf_from_json(tmp_path / "smol.gguf", description, "smollm", padding=3)
    with awkward.open("ab") as file:
        file.write(b"!\x04! caf\xe9 \xe4\xb8 end")  # A byte with no token, and broken characters.
    assert wb.tokenizer(converted).fingerprint == smol.fingerprint
    assert our_ids(smol, awkward) == our_ids(converted, awkward)
    assert our_ids(smol, awkward) == llama_cpp_ids(converted, awkward)


@pytest.fixture(scope="module")
def pairs():
    """A token for every pair of bytes in the text, so that each boundary between words shows."""
    spelled = [BYTE_SPELLINGS[byte] for byte in awkward_text().encode()]
    merges = sorted(set(pairwise(spelled)))
    tokens = [*BYTE_SPELLINGS, *map("".join, merges), "second"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return {"added_tokens": [], "model": {"vocab": vocabulary, "merges": merges}}


@pytest.mark.parametrize("pre", {family: name for name, family in FAMILIES.items()}.values())
def test_each_pre_tokenizer_agrees_with_llama_cpp(pairs, pre, awkward, tmp_path):
    # Older builds of llama.cpp part a combining accent from its letter in some families.
    awkward.write_bytes(awkward_text().replace("\u0301", "").encode())
    vocabulary = samples.gguf_from_json(tmp_path / "v.gguf", pairs, pre)
    assert our_ids(vocabulary, awkward) == llama_cpp_ids(vocabulary, awkward)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"name": "Phi-3"},
        {"tied": ["▁t", "he", "ll", ".."]},
        {"add_bos_token": False},
        {"add_eos_token": True, "add_space_prefix": False},
    ],
    ids=str,
)
def test_sentencepiece_agrees_with_llama_cpp(fields, awkward, tmp_path):
    vocabulary = samples.sentencepiece_gguf(tmp_path / "v.gguf", **fields)
    assert our_ids(vocabulary, awkward) == llama_cpp_ids(vocabulary, awkward)


@given(
    st.lists(st.text("ab▁", min_size=2, max_size=4), unique=True, min_size=5, max_size=25),
    st.integers(0, 25),
    st.lists(st.text("ab c", max_size=30), min_size=5, max_size=5),
)
def test_merges_made_from_scores_give_the_same_ids(words, place_of_spaces, texts):
    words = [word for word in words if word.strip("▁")]
    spaces = ["▁" * length for length in range(2, 6)]
    single = ["a", "b", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = Vocabulary([*words, *spaces, *single], frozenset(), "sentencepiece")
    scores = [*range(len(words)), *[place_of_spaces - 0.5] * len(spaces), *[0] * len(single)]
    merges = sentencepiece.equivalent_merges(vocabulary, scores)
    pattern = sentencepiece.word_pattern(vocabulary)
    description = tokenizer_json.sentencepiece_description(vocabulary, merges, pattern, False)
    fast = tokenizer_json.compile_encoder("test", description, vocabulary).encode
    score_of = dict(zip(vocabulary.spellings, scores, strict=True))
    for text in texts:
        expected = sentencepiece._merged(text.replace(" ", "▁"), score_of)
        found = [vocabulary.spellings[token].replace("<0x63>", "c") for token in fast(text)]
        assert found == expected


def test_sentencepiece_json_marks_spaces_as_llama_cpp_does(tmp_path):
    tokens = ["<unk>", "<s>", "▁", "a", "▁a"]
    added = {"id": 1, "content": "<s>", "special": True, "rstrip": True}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    model = {"type": "BPE", "byte_fallback": True, "unk_token": "<unk>", "merges": ["▁ a"]}
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    model["vocab"] = {token: number for number, token in enumerate(tokens)}
    description = {"version": "1.0", "added_tokens": [added], "pre_tokenizer": metaspace}
    (tmp_path / "tokenizer.json").write_text(json.dumps(description | {"model": model}))
    types = [2, 3, 1, 1, 1] + [6] * 256
    converted = samples.write_gguf(tmp_path / "v.gguf", "llama", tokens, token_type=types)
    from_json, from_gguf = wb.tokenizer(tmp_path), wb.tokenizer(converted)
    assert from_json.fingerprint == from_gguf.fingerprint
    for tokenizer in (from_json, from_gguf):
        assert tokenizer.encode(" a<s>a<s> a\n").tolist() == [2, 4, 1, 4, 1, 2, 4, 15]


def test_reading_like_llama_cpp_expands_the_same_escapes(small_description, tmp_path):
    vocabulary = samples.gguf_from_json(tmp_path / "v.gguf", small_description, "gpt-2")
    text = rb"a\n\t\r\\n \" \' \q \u00e9 \xc3\xa9 \x4 \x+9 \xZZ end\x4"
    (tmp_path / "ours").write_bytes(text + b"\n")
    # llama-tokenize keeps the final newline that the lookup tools drop.
    (tmp_path / "theirs").write_bytes(text)
    theirs = llama_cpp_ids(vocabulary, tmp_path / "theirs", escapes=True)
    assert our_ids(vocabulary, tmp_path / "ours", "llama") == theirs


def test_bos_and_eos_follow_the_gguf(small_description, small, tmp_path):
    ends = {"add_bos_token": True, "bos_token_id": 1, "add_eos_token": True, "eos_token_id": 2}
    vocabulary = samples.gguf_from_json(tmp_path / "v.gguf", small_description, "gpt-2", **ends)
    (tmp_path / "text").write_text(PROSE)
    bare = small.encode(PROSE).tolist()
    assert wb.tokenizer(vocabulary).encode(PROSE).tolist() == bare
    assert our_ids(vocabulary, tmp_path / "text") == [1, *bare, 2]
    assert our_ids(small, tmp_path / "text") == bare


def test_normaliser_and_truncation_of_a_json_are_ignored(small_description, small, tmp_path):
    cut = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    changed = small_description | {"normalizer": {"type": "NFC"}, "truncation": cut}
    (tmp_path / "nfc.json").write_text(json.dumps(changed))
    assert small.decode(wb.tokenizer(tmp_path / "nfc.json").encode("e\u0301 e")) == "e\u0301 e"


def test_other_vocabularies_go_through_llama_cpp_python(pairs, awkward, tmp_path):
    pytest.importorskip("llama_cpp")
    vocabulary = samples.gguf_from_json(tmp_path / "v.gguf", pairs, "falcon")
    assert our_ids(vocabulary, awkward) == llama_cpp_ids(vocabulary, awkward)


def test_vocabulary_that_aborts_llama_cpp_is_an_error(tmp_path):
    pytest.importorskip("llama_cpp")
    repeated = samples.write_gguf(tmp_path / "v.gguf", "gpt2", ["a"] * 20, merges=["a a"])
    with pytest.raises(InputError, match="crashed"):
        wb.tokenizer(repeated).encode("a")


def test_missing_extra_is_named(pairs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.setattr("workbench.core.host.engine_build.wait", lambda: None)
    with pytest.raises(UnavailableError, match="llama-cpp-python"):
        wb.tokenizer(samples.gguf_from_json(tmp_path / "v.gguf", pairs, "falcon")).encode("a")


def test_decoding(small):
    ids = small.encode(awkward_text(300))
    assert ids.dtype == np.int32
    assert small.decode(ids) == awkward_text(300)
    assert b"".join(map(small.token_bytes, ids)) == awkward_text(300).encode()
    with pytest.raises(InputError, match="beyond"):
        small.decode([small.vocab_size])


def test_fingerprint_never_changes(tmp_path):
    vocabulary = samples.write_gguf(tmp_path / "v.gguf", "llama", ["a", "▁b", "[PAD2]"])
    assert (
        wb.tokenizer(vocabulary).fingerprint
        == "e639da94ca60fe984921550aa1b9c3aeac734080e2919f0fa6f634bc5e04a6e3"
    )


@pytest.mark.parametrize(
    "content", [b"", b"text", b"[]", b'{"model": {"vocab": {}}}', b'{"model": {"vocab": {"a": 0}']
)
def test_file_that_is_no_tokenizer_is_named(tmp_path, content):
    (tmp_path / "wrong.json").write_bytes(content)
    with pytest.raises(InputError, match=r"wrong\.json"):
        wb.tokenizer(tmp_path / "wrong.json")


@pytest.mark.parametrize("name", ["absent.gguf", "models/absent.json", "./absent", "/a/b/c"])
def test_mistyped_path_is_not_taken_for_a_hub_name(name):
    with pytest.raises(InputError, match="no tokenizer at"):
        wb.tokenizer(name)


def test_gguf_header_matches_the_gguf_package_and_any_damage_is_caught(tmp_path):
    path = tmp_path / "m.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_array("words", ["é", ""])
    writer.add_float32("number", 0.5)
    writer.add_tensor("weights", np.zeros((2, 3), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    scalars = {"general.architecture": "llama", "number": 0.5}
    assert read_metadata(path) == scalars | {"words": ["é", ""]}
    assert read_metadata(path, arrays=False) == scalars
    offset = gguf.GGUFReader(path).tensors[0].data_offset
    assert read_tensors(path) == [("weights", (3, 2), 0, offset)]
    whole = path.read_bytes()
    for length in range(whole.index(b"weights") + 30):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"m\.gguf"):
            read_tensors(path)
    path.write_bytes(whole[:16] + b"\xff" * 8 + whole[24:])
    with pytest.raises(InputError, match="promises more"):
        read_metadata(path)
