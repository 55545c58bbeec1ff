"""Makes a slow byte-level tokenizer fast on long text, by asking it about each word only once.

A word here is what lies between two places at which the tokenizer is sure to cut the text itself.
Its ids are then the same wherever it stands. C finds the words and remembers their ids. It works
out the plainest new ones itself, and the tokenizer gets the others, with a separator between them.
"""

import re
import string
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.core.binding import Handle, call, lib, new, query
from workbench.core.checks import TokenArray
from workbench.text.pre_tokenizers import GPT2_WORDS, SEPARATOR, SINGLE_DIGITS
from workbench.text.vocabulary import BYTE_SPELLINGS, utf8

# A stream's overlaps are shorter, so each of its joins checks our ids against the tokenizer's own.
_WORTH_CUTTING = 4096

_LETTERS, _DIGITS = string.ascii_letters.encode(), string.digits.encode()
_MARKS = string.punctuation.replace("'", "").encode()  # An apostrophe may start 's or 'll.
_BREAKS = b"\t\n\r"
# These start a character that is neither white space nor cut out first, as digits are. The ranges
# are those of Latin, Greek, Cyrillic, Hebrew and Korean.
_WORD_STARTS = _LETTERS + _MARKS + bytes([*range(0xC3, 0xD8), *range(0xEB, 0xEE)])


class WordMemory:
    """`encode` gives the same ids as `tokenize` does. Many threads may call it.

    `tokenize` runs the tokenizer.json in `description`, which has the `SEPARATOR` and every byte,
    and cuts text by `splits`.
    """

    def __init__(
        self,
        tokenize: Callable[[str], TokenArray],
        description: dict[str, Any],
        splits: tuple[str, ...],
    ) -> None:
        self._tokenize, self._splits, self._model = tokenize, splits, description["model"]
        self._added = [entry["content"] for entry in description["added_tokens"]]
        self._table: Handle | None = None

    def encode(self, text: str) -> TokenArray:
        if len(text) < _WORTH_CUTTING:
            return self._tokenize(text)
        data = np.frombuffer(text.encode(), np.uint8)
        table = self._table_with_room()
        found, unknown = np.empty(len(data), np.uint32), np.empty(2 * len(data), np.uint8)
        size = new("size_t *")
        tickets = query(lib.wb_words_look_up, table, data, len(data), found, unknown, size)
        words = unknown[: size[0]].tobytes().replace(bytes([lib.WB_WORD_END]), SEPARATOR.encode())
        answers = self._tokenize(words.decode())
        ids, count = np.empty(len(data), np.int32), new("size_t *", len(data))
        answered = (answers, len(answers), self._model["vocab"][SEPARATOR])
        call(lib.wb_words_fill, table, found, tickets, *answered, ids, count)
        return ids[: count[0]].copy()

    def _table_with_room(self) -> Handle:
        """Starts afresh when it is full. The old table goes once no thread is using it."""
        table = self._table
        if table is None or query(lib.wb_words_full, table):
            byte_ids = np.array([self._model["vocab"][byte] for byte in BYTE_SPELLINGS], np.int32)
            merges = _plain_merges(self._model, self._added)
            rules = (*_cuts(self._splits, self._added), byte_ids, merges, len(merges))
            table = self._table = Handle.opened_by(
                lib.wb_words_new, *rules, free=lib.wb_words_free, what="table of words"
            )
        return table


def _plain_merges(model: dict[str, Any], added_tokens: list[str]) -> NDArray[np.int32]:
    """A row of three ids for each merge, or none if a plain word's ids depend on anything more."""
    ids, pairs = model["vocab"], model.get("merges", [])
    options = ("ignore_merges", "continuing_subword_prefix", "end_of_word_suffix")
    if any(map(model.get, options)) or any(re.fullmatch(" ?[A-Za-z]*", t) for t in added_tokens):
        pairs = []
    pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in pairs)
    return np.array([(ids[left], ids[right], ids[left + right]) for left, right in pairs], np.int32)


def _cuts(splits: tuple[str, ...], added_tokens: list[str]) -> NDArray[np.uint8]:
    """The two tables of `wb_words_new`, for one of the `KNOWN_SPLITS`."""
    between, ahead = tables = np.zeros((2, 256, 256), np.uint8)

    def allow(table: NDArray[np.uint8], first: bytes, second: bytes) -> None:
        table[np.ix_(list(first), list(second))] = 1

    allow(between, _LETTERS, _DIGITS + _MARKS + _BREAKS + b" ")
    allow(between, _DIGITS, _LETTERS + _MARKS + _BREAKS + b" ")
    allow(between, _MARKS, _DIGITS + b" ")
    allow(ahead, b" ", _WORD_STARTS)  # The last space of a run goes with what follows.
    if splits in SINGLE_DIGITS:
        allow(between, _DIGITS, _DIGITS)
    if is_gpt2 := splits[-1] == GPT2_WORDS:
        allow(between, _MARKS, _LETTERS + _BREAKS)
        allow(ahead, _BREAKS, _WORD_STARTS)
    else:
        allow(between, b"\n\r", _LETTERS + _DIGITS)
    # An added token is cut out before all else: it stays whole, and ends a run of white space.
    for token in map(utf8, filter(None, added_tokens)):
        for pair in pairwise(token):
            between[pair] = 0
        ahead[:, token[0]] = ahead[list(token)] = 0
    if is_gpt2:  # The last break of a run stands alone.
        between[list(_BREAKS)] = ahead[list(_BREAKS)]
    return tables
