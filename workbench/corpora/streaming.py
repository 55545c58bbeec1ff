"""Tokenises a stream of text on all cores, in bounded memory, with the ids of the whole text.

No rule says where every tokenizer allows a cut, and some texts have no such place. So pieces
overlap, and each join is checked. The overlap is also tokenised alone, and split in the middle:

    earlier piece   . . . . . a b c|d E F        capitals: wrong, for lack of what lies beyond
    overlap alone             A B c|d E F
    later piece               A B c|d e f . . . . .

The earlier piece must end with the overlap's second half, which shows that the overlap's late
start no longer matters by the middle. The later piece must start with its first half, which shows
that the early end does not matter yet. Then the earlier piece is right up to the middle, and the
later one from there on. If either check fails, the overlap is moved and tried again.
"""

import codecs
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from workbench.core.checks import TokenArray, as_token_ids
from workbench.core.errors import InputError
from workbench.core.host.processor import usable_cpus
from workbench.text.vocabulary import Encoder

PIECE_BYTES = 1 << 18
OVERLAP = 1024

# In a run of one character, tokens repeat with a period of up to the longest token.
_SHIFTS = 300
_MOST_PIECES_UNJOINED = 32
# Twice this overflows the stack of the regular expressions that split text into words.
_LONGEST_WHITE_SPACE = 1 << 19

_Encode = Callable[[str], TokenArray]


class _Piece(NamedTuple):
    text: str
    overlap: int
    ids: TokenArray


def encode_stream(
    encoder: Encoder, blocks: Iterable[bytes], threads: int | None = None
) -> Iterator[TokenArray]:
    """The ids of the text that `blocks` hold in UTF-8, with BOS and EOS if the model adds them."""
    yield as_token_ids(encoder.leading)
    pieces = _encoded(encoder.encode, _overlapping(blocks), threads or usable_cpus())
    current, start, unjoined = next(pieces, None), 0, 0
    if current is not None:
        for number, later in enumerate(pieces):
            if join := _join(encoder.encode, current, start, later):
                yield current.ids[start : join[0]]
                _, current, start = join
                unjoined = 0
                continue
            if (unjoined := unjoined + 1) > _MOST_PIECES_UNJOINED:
                raise InputError(
                    f"Near megabyte {number * PIECE_BYTES / 1e6:,.0f}, the text runs on with no "
                    "place where this tokenizer lets it be cut. Break it into lines."
                )
            text = current.text + later.text[later.overlap :]
            current = _Piece(text, current.overlap, encoder.encode(text))
        yield current.ids[start:]
    yield as_token_ids(encoder.trailing)


def _join(
    encode: _Encode, earlier: _Piece, start: int, later: _Piece
) -> tuple[int, _Piece, int] | None:
    """Where the earlier piece's ids end, the later piece, and where its ids start."""
    for overlap in range(later.overlap, min(later.overlap + _SHIFTS, len(earlier.text) + 1)):
        shared = earlier.text[len(earlier.text) - overlap :]
        alone = encode(shared)
        middle = len(alone) // 2
        end = len(earlier.ids) - (len(alone) - middle)
        if end < start or not np.array_equal(earlier.ids[end:], alone[middle:]):
            continue
        if overlap != later.overlap:
            text = shared + later.text[later.overlap :]
            later = _Piece(text, overlap, encode(text))
        return (end, later, middle) if np.array_equal(later.ids[:middle], alone[:middle]) else None
    return None


def _overlapping(blocks: Iterable[bytes]) -> Iterator[tuple[str, int]]:
    """Each piece's text, and how many of its characters repeat the piece before."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    shared, waiting, pending = "", "", bytearray()
    for block in blocks:
        pending += block
        while len(pending) >= PIECE_BYTES:
            text = waiting + decoder.decode(pending[:PIECE_BYTES])
            del pending[:PIECE_BYTES]
            # How white space is split depends on what ends it, however far away that is.
            fresh = text.rstrip()
            if not fresh and len(text) < _LONGEST_WHITE_SPACE:
                waiting = text
                continue
            fresh = fresh or text
            waiting = text[len(fresh) :]
            piece = shared + fresh
            yield piece, len(shared)
            shared = piece[-OVERLAP:]
    if text := waiting + decoder.decode(pending, final=True):
        yield shared + text, len(shared)


def _encoded(encode: _Encode, texts: Iterator[tuple[str, int]], threads: int) -> Iterator[_Piece]:
    """In order, and a little ahead of the reader, who can work meanwhile."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="tokenise")
    running: deque[Future[_Piece]] = deque()
    try:
        for piece in texts:
            running.append(pool.submit(lambda text, n: _Piece(text, n, encode(text)), *piece))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
