"""SentencePiece as llama.cpp runs it: always join the neighbours that make the best-scoring token.

Equal scores go to the leftmost pair, which a BPE's list of merges cannot always express. Where it
can, `equivalent_merges` gives the list for the much faster `tokenizers` library to run.
"""

import functools
import heapq
import itertools
import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from workbench.core.checks import TokenArray
from workbench.text.vocabulary import SPACE_MARK, Vocabulary, utf8

_REMEMBERED_WORDS = 1 << 17
_LONGEST_REMEMBERED = 48


def equivalent_merges(vocabulary: Vocabulary, scores: list[float]) -> list[tuple[str, str]] | None:
    """Merges in order of score, or None if a BPE might give other ids with them.

    A token is always built from the same two halves, whatever surrounds it, so the order among
    its possible halves is immaterial. Tokens may tie only if they are the runs of 2 to n spaces:
    there the leftmost run grows until it is full, and so it does if longer runs rank first.
    """
    known = set(vocabulary.spellings)
    if not known.issuperset(f"<0x{byte:02X}>" for byte in range(256)):
        return None
    halves: dict[str, list[tuple[str, str]]] = {}
    by_score: defaultdict[float, list[str]] = defaultdict(list)
    for token, spelling in enumerate(vocabulary.spellings):
        if token in vocabulary.special and SPACE_MARK not in spelling:
            continue  # It is taken out of the text before any merging.
        if not known.issuperset(spelling) and not spelling.startswith("<0x"):
            return None
        cuts = ((spelling[:at], spelling[at:]) for at in range(1, len(spelling)))
        if pairs := [pair for pair in cuts if pair[0] in known and pair[1] in known]:
            halves[spelling] = pairs
            by_score[scores[token]].append(spelling)
    merges = []
    for score in sorted(by_score, reverse=True):
        tied = sorted(by_score[score], key=len, reverse=True)
        if len(tied) > 1 and tied != [SPACE_MARK * n for n in range(len(tied) + 1, 1, -1)]:
            return None
        merges += [pair for spelling in tied for pair in halves[spelling]]
    return merges


def sentencepiece_encode(
    vocabulary: Vocabulary, scores: list[float], *, space_prefix: bool, strips: frozenset[int]
) -> Callable[[str], TokenArray]:
    """The special tokens in `strips` swallow the white space that follows them."""
    ids = {spelling: token for token, spelling in enumerate(vocabulary.spellings)}
    score_of = dict(zip(vocabulary.spellings, scores, strict=False))
    byte_ids = [ids.get(f"<0x{byte:02X}>") for byte in range(256)]
    specials = sorted((vocabulary.spellings[token] for token in vocabulary.special), key=len)
    between_specials = re.compile(f"({'|'.join(map(re.escape, reversed(specials))) or '(?!)'})")
    words = re.compile(word_pattern(vocabulary))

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
                marked = (f" {part}" if space_prefix else part).replace(" ", SPACE_MARK)
                found += [
                    remembered(word) if len(word) <= _LONGEST_REMEMBERED else encode_word(word)
                    for word in words.findall(marked)
                ]
        return np.fromiter(itertools.chain.from_iterable(found), np.int32)

    return encode


def word_pattern(vocabulary: Vocabulary) -> str:
    """Words end before a space, unless some token holds that space with the character before it.

    No token can span two words, so each can be tokenised alone and remembered.
    """
    before_space = {
        letter
        for spelling in vocabulary.spellings
        if SPACE_MARK in spelling[1:]
        for letter in re.findall(f"([^{SPACE_MARK}]){SPACE_MARK}", spelling)
    }
    glue = "".join(f"\\x{ord(c):02x}" if c.isascii() else c for c in sorted(before_space))
    inner = f"(?:[{glue}]{SPACE_MARK}+|[^{SPACE_MARK}])" if glue else f"[^{SPACE_MARK}]"
    return f"{SPACE_MARK}*{inner}+|{SPACE_MARK}+"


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
