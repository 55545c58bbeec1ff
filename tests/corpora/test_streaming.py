import itertools
import random

import numpy as np
import pytest

import workbench as wb
from tests.text import samples
from workbench.core.errors import InputError
from workbench.corpora import streaming
from workbench.text.vocabulary import Encoder

LENGTH = 9001
TEXTS = {
    "awkward": samples.awkward_text(6000),
    "one letter": "b" + "a" * LENGTH,
    "digits": "1234567" * (LENGTH // 7),
    "chinese": "".join(random.Random(0).choices("中文字的是不", k=LENGTH)),
    "white space": "a\n" + " " * LENGTH + "\nb" + "\n" * LENGTH + " c",
    "special tokens": "<|endoftext|>" * (LENGTH // 13),
    "bytes without tokens": "!" + "\x04" * LENGTH + "!",
}


@pytest.fixture(scope="module", params=["smol", "three digits", "sentencepiece"])
def tokenizer(request, tmp_path_factory, small_description):
    path = tmp_path_factory.mktemp("vocabulary") / "v.gguf"
    if request.param == "smol":
        return request.getfixturevalue("smol")
    if request.param == "three digits":
        return wb.tokenizer(samples.gguf_from_json(path, small_description, "llama3"))
    return wb.tokenizer(samples.sentencepiece_gguf(path))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 2003)


@pytest.mark.parametrize("name", TEXTS)
def test_pieces_give_the_ids_of_the_whole(tokenizer, name, small_pieces):
    blocks = list(streaming.encode_stream(tokenizer.encoder, [TEXTS[name].encode()], threads=3))
    assert len(blocks) > 3
    assert np.array_equal(np.concatenate(blocks), tokenizer.encode(TEXTS[name], add_special=True))


@pytest.mark.parametrize("unit", ["word ", "a", "中文字", " "])
def test_endless_line_is_read_only_a_little_ahead(small, unit):
    taken = itertools.count()
    blocks = (unit.encode() * 10_000 for _ in taken)
    stream = streaming.encode_stream(small.encoder, blocks, threads=1)
    assert sum(map(len, itertools.islice(stream, 3))) > 0
    assert next(taken) * 10_000 * len(unit.encode()) < 20 * streaming.PIECE_BYTES


def test_tokenizer_that_allows_no_cut_stays_exact_or_refuses(small_pieces):
    by_length = Encoder(lambda text: np.array([len(text)] * 2, np.int32))
    blocks = streaming.encode_stream(by_length, [b"a" * LENGTH])
    assert np.concatenate(list(blocks)).tolist() == [LENGTH] * 2
    with pytest.raises(InputError, match="no place"):
        list(streaming.encode_stream(by_length, itertools.repeat(b"a" * LENGTH)))
