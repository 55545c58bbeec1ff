"""What `adaptive` knows before any request: what each token's text tells, and a sample's counts."""

import functools
import json
import re
import threading
import zlib
from collections.abc import Sequence

import numpy as np

from workbench.core import paths
from workbench.core.binding import Handle, lib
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
# Words that the sample uses this often are kinds of their own: mostly articles and the like.
_COMMON = 12
_BRACKETS = [
    re.compile(pattern)
    for pattern in (
        "[()\uff08\uff09]",
        r"[\[\]]",
        "[{}]",
        r"\*\*",
        '["“”«»]',
        "`",
        "[「」『』《》]",
        r"\$",
    )
]
# A token with a backslash is more often quoted already than in need of it.
_NEEDS_QUOTING = re.compile(r'[^\\]*["\n\r\t][^\\]*')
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
    pieces = tokenizer.pieces()
    texts = [piece.decode(errors="surrogateescape") for piece in pieces]
    ids = {text: token for token, text in enumerate(texts)}
    words = np.zeros(len(texts), _WORD)
    first: dict[str, int] = {}
    words["folded"] = [
        first.setdefault(text.lower().removeprefix(" ") or text, token)
        for token, text in enumerate(texts)
    ]
    words["ending"] = [zlib.crc32(piece[-3:]) & 0xFFFF for piece in pieces]
    words["shape"] = words["sort"] = words["kind"] = [_shape(text) for text in texts]
    words["successor"] = words["quoted"] = -1
    for sort, text in enumerate(named, lib.WB_SHAPES):
        if text in ids:
            words["sort"][ids[text]] = sort
    is_sign = words["shape"] > lib.WB_SHAPE_NUMBER
    is_common = np.bincount(sample, minlength=len(texts)) >= _COMMON
    is_number = words["shape"] == lib.WB_SHAPE_NUMBER
    for token in np.flatnonzero(is_sign | is_common & ~is_number):
        words["kind"][token] = zlib.crc32(pieces[token]) & 0xFFFF
    for token in np.flatnonzero(is_number):
        digits = texts[token].strip()
        following = str(int(digits[-9:]) + 1)
        words["successor"][token] = ids.get(texts[token].replace(digits, following), -1)
    for token in np.flatnonzero(is_sign):
        text = texts[token]
        odd = (len(bracket.findall(text)) % 2 << bit for bit, bracket in enumerate(_BRACKETS))
        words["brackets"][token] = sum(odd)
        if _NEEDS_QUOTING.fullmatch(text) and len(quoted := _quoted(text, tokenizer)) <= _QUOTED:
            words["quoted"][token, : len(quoted)] = quoted
    return words


def _shape(text: str) -> int:
    body = text.removeprefix(" ")
    if "\n" in text:
        return lib.WB_SHAPE_LINE_END
    if not body or body.isspace():
        return lib.WB_SHAPE_SPACE
    if body.isdecimal():
        return lib.WB_SHAPE_NUMBER
    if body[-1].isupper() or body[-1].islower():
        if body[0].isupper():
            return lib.WB_SHAPE_CAPITAL if body == text else lib.WB_SHAPE_NAME
        return lib.WB_SHAPE_TAIL if body == text else lib.WB_SHAPE_WORD
    if "\udc80" <= body[0] <= "\udcff" or "\udc80" <= body[-1] <= "\udcff":
        return lib.WB_SHAPE_BYTES
    return lib.WB_SHAPE_LETTERS if any(map(str.isalpha, body)) else lib.WB_SHAPE_SIGN


def _quoted(text: str, tokenizer: Tokenizer) -> TokenArray:
    """After a digit, since some tokenizers put a space before the start of a text."""
    spelled = json.dumps(text, ensure_ascii=False)[1:-1]
    return tokenizer.encode(f"0{spelled}")[len(tokenizer.encode("0")) :]
