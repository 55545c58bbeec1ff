"""What `adaptive` knows before any request: what each token's text tells, and a sample's counts."""

import functools
import threading
from collections.abc import Sequence

import numpy as np

from workbench.core import paths
from workbench.core.binding import Handle, call, lib, new, pointer_to
from workbench.core.checks import TokenArray
from workbench.text.tokenizers import Tokenizer

SAMPLE_FOLDER = paths.DATA / "workloads" / "primer"
NAMED_PIECES: int = lib.WB_ADAPTIVE_SORTS - lib.WB_SHAPES
_QUOTED: int = lib.WB_ADAPTIVE_QUOTED
# The layout of wb_word, in native/api/adaptive.h.
_WORD = np.dtype(
    [
        *[("folded", "i4"), ("successor", "i4"), ("quoted", "i4", _QUOTED)],
        *[("kind", "u2"), ("ending", "u2"), ("shape", "u1"), ("sort", "u1"), ("brackets", "u1")],
    ],
    align=True,
)
_MAKING = threading.Lock()


def primer_for(tokenizer: Tokenizer | None, named: tuple[str, ...], answers: TokenArray) -> Handle:
    """Made at first use. `named` lists the pieces of text that have weights of their own."""
    with _MAKING:
        return _primer(tokenizer, named, answers.tobytes())


@functools.lru_cache(maxsize=5)
def _primer(tokenizer: Tokenizer | None, named: tuple[str, ...], answers: bytes) -> Handle:
    words, sample = np.zeros(0, _WORD), np.frombuffer(answers, np.int32)
    if tokenizer:
        words, shipped = _read_with(tokenizer, named)
        sample = np.append(shipped, sample)
    arguments = words, len(words), sample, len(sample)
    free = lib.wb_adaptive_primer_free
    return Handle.opened_by(lib.wb_adaptive_primer_new, *arguments, free=free, what="primer")


@functools.lru_cache(maxsize=4)
def _read_with(tokenizer: Tokenizer, named: tuple[str, ...]) -> tuple[np.ndarray, TokenArray]:
    text = "\n".join(path.read_text("utf-8") for path in sorted(SAMPLE_FOLDER.glob("*.txt")))
    sample = tokenizer.encode(text)
    return describe_words(tokenizer, sample, named), sample


def describe_words(tokenizer: Tokenizer, sample: TokenArray, named: Sequence[str]) -> np.ndarray:
    """As native/serve/open.c does with a server's vocabulary."""
    vocabulary, names = _Pieces(tokenizer.pieces()), _Pieces([text.encode() for text in named])
    words = np.zeros(vocabulary.struct.count, _WORD)
    call(lib.wb_describe_words, vocabulary.struct, names.struct, sample, len(sample), words)
    spelled, digit = np.zeros(lib.WB_ADAPTIVE_SPELLED, np.uint8), len(tokenizer.encode("0"))
    arrays = vocabulary.struct, pointer_to(words), pointer_to(spelled)
    for token in np.flatnonzero(words["shape"] > lib.WB_SHAPE_NUMBER):
        if length := lib.wb_quoted_spelling(*arrays, token):
            quoted = tokenizer.encode(spelled[:length].tobytes().decode())[digit:]
            if len(quoted) <= _QUOTED:
                words["quoted"][token, : len(quoted)] = quoted
    return words


class _Pieces:
    """A wb_pieces, with the arrays that it points into."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._bytes = np.frombuffer(b"".join(pieces), np.uint8)
        self._ends = np.cumsum([len(piece) for piece in pieces], dtype=np.uint32)
        fields = pointer_to(self._bytes), pointer_to(self._ends), len(pieces)
        self.struct = new("wb_pieces *", fields)
