"""SentencePiece as llama.cpp runs it: always join the neighbours that make the best-scoring token.

Equal scores go to the leftmost pair, which a BPE's list of merges cannot express. So this does not
use the `tokenizers` library, and gets its speed from remembering words.
"""

import functools
import heapq
import itertools
import re
from collections.abc import Callable

import numpy as np

from workbench.inputs.vocabulary import SPACE_MARK, Vocabulary, utf8
from workbench.token_ids import TokenArray

_REMEMBERED_WORDS = 1 << 17
_LONGEST_REMEMBERED = 48


def sentencepiece_encode(
    vocabulary: Vocabulary, scores: list[float], *, space_prefix: bool, strips: frozenset[int]
) -> Callable[[str], TokenArray]:
    """The special tokens in `strips` swallow the white space that follows them."""
    ids = {spelling: token for token, spelling in enumerate(vocabulary.spellings)}
    score_of = dict(zip(vocabulary.spellings, scores, strict=False))
    byte_ids = [ids.get(f"<0x{byte:02X}>") for byte in range(256)]
    specials = sorted((vocabulary.spellings[token] for token in vocabulary.special), key=len)
    between_specials = re.compile(f"({'|'.join(map(re.escape, reversed(specials))) or '(?!)'})")
    words = _word_pattern([s for t, s in enumerate(ids) if t not in vocabulary.special])

    def encode_word(word: str) -> tuple[int, ...]:
        tokens: list[int | None] = []
        for piece in _merged(word, score_of):
            tokens += [ids[piece]] if piece in ids else [byte_ids[byte] for byte in utf8(piece)]
        return tuple(token for token in tokens if token is not None)

    remembered = functools.lru_cache(_REMEMBERED_WORDS)(encode_word)

    def encode(text: str) -> TokenArray:
        found: list[tuple[int, ...]] = []
        for position, part in enumerate(between_specials.split(text)):
            if position % 2:
                found.append((ids[part],))
                continue
            if position and found[-1][0] in strips:
                part = part.lstrip(" \t\n\r\v\f")
            if part:
                marked = (" " * space_prefix + part).replace(" ", SPACE_MARK)
                found += [
                    remembered(word) if len(word) <= _LONGEST_REMEMBERED else encode_word(word)
                    for word in words.findall(marked)
                ]
        return np.fromiter(itertools.chain.from_iterable(found), np.int32)

    return encode


def _word_pattern(spellings: list[str]) -> re.Pattern[str]:
    """Words end only between characters that no token holds side by side."""
    longer = [spelling for spelling in spellings if len(spelling) > 1]
    joining = re.escape("".join(set("".join(longer)) - {SPACE_MARK}))
    before_mark = {
        letter
        for spelling in longer
        if SPACE_MARK in spelling[1:]
        for letter in re.findall(f"(?s)(.)(?={SPACE_MARK})", spelling)
    }
    glue = re.escape("".join(before_mark | {SPACE_MARK}))
    rest = f"(?:[{joining}]++|(?<=[{glue}]){SPACE_MARK}++)*+" if joining else f"{SPACE_MARK}*"
    return re.compile(f"(?s)[{SPACE_MARK}{joining}]{rest}|.")


def _merged(word: str, score_of: dict[str, float]) -> list[str]:
    # A piece stays at the position of its first character; those it has absorbed become "".
    pieces = list(word)
    previous = list(range(-1, len(word)))
    queue: list[tuple[float, int, str]] = []

    def offer(left: int) -> None:
        if left >= 0 and (right := left + len(pieces[left])) < len(word):
            joined = pieces[left] + pieces[right]
            if joined in score_of:
                heapq.heappush(queue, (-score_of[joined], left, joined))

    for position in range(len(word) - 1):
        offer(position)
    while queue:
        _, left, joined = heapq.heappop(queue)
        right = left + len(pieces[left])
        if pieces[left] and right < len(word) and pieces[left] + pieces[right] == joined:
            pieces[left], pieces[right] = joined, ""
            previous[left + len(joined)] = left
            offer(previous[left])
            offer(left)
    return [piece for piece in pieces if piece]
