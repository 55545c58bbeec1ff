"""Tokenising by remembered words gives the library's own ids, whichever release is installed."""

import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.support import reference_file
from tests.text.samples import awkward_text
from workbench.text import tokenizer_json, words
from workbench.text.gguf_metadata import read_metadata
from workbench.text.pre_tokenizers import FAMILIES, GPT2_WORDS, KNOWN_SPLITS
from workbench.text.vocabulary import BYTE_SPELLINGS, Vocabulary

# One of each kind of character that a pattern or a rule tells apart.
KINDS = "aZs1'!/ \t\r\né中"
RARE = "\u0301\u00a0\u0085\u3000²٣×한я\u05be\0\x04\x0b\x1c\x7f😀\ufdd0_<l"
each_family = pytest.mark.parametrize("splits", sorted(KNOWN_SPLITS), ids=lambda _: "")


@pytest.fixture(autouse=True, scope="module")
def even_short_texts_are_cut():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "_WORTH_CUTTING", 0)
        yield


def encoders(description):
    """By words, and by the library alone."""
    vocabulary = tokenizer_json.vocabulary_of(description)
    with pytest.MonkeyPatch.context() as patch:
        for is_slow in (True, False):
            patch.setattr(tokenizer_json, "library_is_slow", lambda is_slow=is_slow: is_slow)
            yield tokenizer_json.compile_encoder("test", description, vocabulary).encode


def assert_same(description, *texts):
    by_words, by_library = encoders(description)
    for text in texts:
        assert by_words(text).tolist() == by_library(text).tolist()


def bpe(merges, splits=(GPT2_WORDS,), added=(), whole_words=()):
    tokens = [*BYTE_SPELLINGS, *map("".join, merges), *whole_words]
    tokens = [token for token in dict.fromkeys(tokens) if token not in added]
    special = frozenset(range(len(tokens), len(tokens) + len(added)))
    vocabulary = Vocabulary([*tokens, *added], special, "byte-level")
    joined = list(map(" ".join, merges))
    return tokenizer_json.byte_level_description(vocabulary, joined, splits, bool(whole_words))


def every_pair(characters, seed):
    """Any two bytes merge, so that a cut in the wrong place changes the ids."""
    spelled = sorted({BYTE_SPELLINGS[byte] for byte in characters.encode()})
    pairs = list(itertools.product(spelled, repeat=2))
    return random.Random(seed).sample(pairs, len(pairs))


@each_family
def test_every_four_kinds_of_character_in_a_row(splits):
    common = "".join(map("".join, itertools.product(KINDS, repeat=4)))
    rare = "".join(random.Random(0).choices(KINDS + RARE + "   \n", k=30_000))
    assert_same(bpe(every_pair(KINDS + RARE, 0), splits), common, rare, awkward_text())


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(KNOWN_SPLITS)),
    st.lists(st.text("aZ1'!< \né", min_size=2, max_size=4), max_size=3, unique=True),
    st.randoms(use_true_random=True),
)
def test_added_tokens_of_any_spelling_stay_whole(splits, added, chance):
    fragments = [*"aZ1'!<  \n\né", *added]
    texts = ["".join(chance.choices(fragments, k=length)) for length in (0, 1, 2, 5, 600)]
    assert_same(bpe(every_pair("aZ1'!< \né", chance.random()), splits, added), *texts)


@given(st.randoms(use_true_random=True), st.booleans())
def test_plain_words_under_any_merges(chance, has_whole_words):
    tokens, merges = list("abAĠ"), {}
    for _ in range(30):
        pair = tuple(chance.choices(tokens, k=2))
        merges[pair] = tokens.append("".join(pair))
    shuffled = chance.sample(list(merges), len(merges))
    description = bpe(shuffled, whole_words=["Ġab", "ba"] if has_whole_words else ())
    assert_same(description, "".join(chance.choices("aaabbA ", k=1000)), "a" * 255, " " + "a" * 255)


@pytest.fixture(scope="module", params=["smol", "qwen2"])
def real(request):
    if request.param == "smol":
        return list(encoders(json.loads(request.getfixturevalue("smol").path.read_bytes())))
    path = reference_file("qwen2-vocab.gguf")
    tokens, types, merges = (
        read_metadata(path)[f"tokenizer.ggml.{key}"] for key in ("tokens", "token_type", "merges")
    )
    special = frozenset(token for token, kind in enumerate(types) if kind in (3, 4))
    vocabulary, splits = Vocabulary(tokens, special, "byte-level"), FAMILIES["qwen2"].splits
    return list(encoders(tokenizer_json.byte_level_description(vocabulary, merges, splits)))


@given(
    st.lists(
        st.text() | st.text(KINDS + RARE) | st.integers(0, 99).map(lambda n: awkward_text(9, n))
    )
)
def test_real_vocabularies_on_any_text(real, parts):
    by_words, by_library = real
    text = "".join(parts) + " caf\udce9"  # with a byte that is not UTF-8
    for tried in (text, text[:-1]):
        assert by_words(tried).tolist() == by_library(tried).tolist()


def test_real_vocabularies_on_code_from_many_threads(real):
    by_words, by_library = real
    text = b"".join(wb.corpus("stdlib").prefix(0.4).text_blocks()).decode()
    pieces = [text[at : at + 20_000] for at in range(0, len(text), 10_000)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(by_words, pieces), map(by_library, pieces)))


def test_the_library_gets_only_new_words_that_are_not_plain(smol, monkeypatch):
    asked, memory = [], words.WordMemory

    def watched(tokenize, *rest):
        return memory(lambda text: asked.append(text) or tokenize(text), *rest)

    monkeypatch.setattr(words, "WordMemory", watched)
    by_words, _ = encoders(json.loads(smol.path.read_bytes()))
    asked.clear()
    for _ in range(2):
        by_words("The cat's café, the cat's café, ok")
    assert [text.split(words.SEPARATOR) for text in asked] == [[" cat's", " café,", ""], [""]]


def test_a_full_table_starts_afresh():
    asked = []

    def each_byte(text):
        asked.append(len(text))
        data = text.encode().replace(words.SEPARATOR.encode(), b"\xff")
        return np.frombuffer(data, np.uint8).astype(np.int32)

    vocab = {spelling: byte for byte, spelling in enumerate(BYTE_SPELLINGS)}
    description = {"added_tokens": [], "model": {"vocab": vocab | {words.SEPARATOR: 255}}}
    by_words = words.WordMemory(each_byte, description, (GPT2_WORDS,)).encode
    many = "".join(f" {'é' * 100}{chr(0x10000 + n)}" for n in range(34_000))
    for text in (many, many[-999:], many[-999:]):
        assert by_words(text).astype(np.uint8).tobytes() == text.encode()
    assert asked[1] > 999 and asked[2] == 0


@pytest.mark.parametrize("change", [{"add_prefix_space": True}, {"use_regex": False}])
def test_a_pre_tokenizer_that_is_not_known_is_left_to_the_library(change):
    description = bpe(every_pair(KINDS, 1))
    to_bytes = description["pre_tokenizer"]["pretokenizers"][-1] | {"use_regex": True} | change
    assert_same(description | {"pre_tokenizer": to_bytes}, "a! Z1 é\n\na,s " * 9)
