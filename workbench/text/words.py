"""Makes a slow byte-level tokenizer fast on long text, by asking it about each word only once.

A word here is what lies between two places at which the tokenizer is sure to cut the text itself.
Its ids are then the same wherever it stands. C finds the words and remembers their ids, and the
tokenizer gets only the new ones, with a separator between them.
"""

import secrets
import string
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from workbench.core.binding import Handle, call, lib, new, query
from workbench.core.checks import TokenArray
from workbench.text.pre_tokenizers import GPT2_WORDS
from workbench.text.vocabulary import utf8

# The tokenizer has it as an added token. It is random, so that no text holds it.
SEPARATOR = f"\ufdd0{secrets.token_urlsafe(8)}\ufdd0"

# A stream's overlaps are shorter, so each of its joins checks our ids against the tokenizer's own.
_WORTH_CUTTING = 4096

_LETTERS, _DIGITS = string.ascii_letters.encode(), string.digits.encode()
_MARKS = string.punctuation.replace("'", "").encode()  # An apostrophe may start 's or 'll.
_BREAKS = b"\t\n\r"
# What may stand before a cut, and what after it, in every family of pre_tokenizers.py.
_CUTS = [
    (_LETTERS, _DIGITS + _MARKS + _BREAKS + b" "),
    (_DIGITS, _LETTERS + _MARKS + _BREAKS + b" "),
    (_MARKS, _DIGITS + b" "),
]
# GPT-2's pattern, unlike the later ones, joins no mark to a letter or to a line end.
_GPT2_CUTS = [(_MARKS, _LETTERS + _BREAKS)]
# A space belongs to what follows it, unless that is white space or is cut out first, as digits are.
# The ranges start the Latin, Greek, Cyrillic, Hebrew and Korean letters.
_AFTER_SPACE = _LETTERS + _MARKS + bytes([*range(0xC3, 0xD8), *range(0xEB, 0xEE)])


class WordMemory:
    """`encode` gives the same ids as `tokenize` does. Many threads may call it."""

    def __init__(
        self,
        tokenize: Callable[[str], TokenArray],
        separator_id: int,
        splits: tuple[str, ...],
        added_tokens: Iterable[str],
    ) -> None:
        self._tokenize, self._separator_id = tokenize, separator_id
        self._rules = _rules(splits, added_tokens)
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
        answered = (answers, len(answers), self._separator_id)
        call(lib.wb_words_fill, table, found, tickets, *answered, ids, count)
        return ids[: count[0]].copy()

    def _table_with_room(self) -> Handle:
        """Starts afresh when it is full. The old table goes once no thread is using it."""
        table = self._table
        if table is None or query(lib.wb_words_full, table):
            table = self._table = Handle.opened_by(
                lib.wb_words_new, *self._rules, free=lib.wb_words_free, what="table of words"
            )
        return table


def _rules(
    splits: tuple[str, ...], added_tokens: Iterable[str]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The two tables of `wb_words_new`."""
    cuts, after_space = np.zeros((256, 256), np.uint8), np.zeros(256, np.uint8)
    for before, after in _CUTS + _GPT2_CUTS if splits[-1] == GPT2_WORDS else _CUTS:
        cuts[np.ix_(list(before), list(after))] = 1
    after_space[list(_AFTER_SPACE)] = 1
    # An added token is cut out before all else, so it stays whole and takes no space with it.
    for token in map(utf8, added_tokens):
        for pair in pairwise(token):
            cuts[pair] = 0
        after_space[slice(None) if b" " in token else token[0]] = 0
    return cuts.ravel(), after_space
