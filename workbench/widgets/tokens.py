"""Tokens as chips, with each character written over the tokens that hold only some of its bytes."""

import codecs
import itertools
from collections.abc import Iterable, Sequence

from workbench.plot.text import token_text
from workbench.widgets.markup import Html, join, span


def token_chip(token: bytes | str, kind: str = "plain", *, tooltip: str = "") -> Html:
    """One token. `kind` is plain, context, drafted, accepted, rejected or faded."""
    return span(f"token {kind}", token_text(token), title=tooltip)


def token_run(tokens: Sequence[bytes], kinds: str | Iterable[str], before: bytes = b"") -> Html:
    """Tokens that follow each other in a text, all of one kind or each of its own."""
    each = itertools.repeat(kinds) if isinstance(kinds, str) else kinds
    return with_characters(tokens, map(token_chip, tokens, each), before)


def with_characters(tokens: Iterable[bytes], chips: Iterable[Html], before: bytes = b"") -> Html:
    """The `chips` of `tokens`. `before` is the text before them, where a character may begin."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(before)
    shown, pieces, characters, is_split = [], [], "", False
    for token, chip in zip(tokens, chips, strict=True):
        is_split |= bool(decoder.getstate()[0])
        characters += decoder.decode(token)
        pieces.append(chip)
        if not decoder.getstate()[0]:
            shown += [span("split", span("over", characters), *pieces)] if is_split else pieces
            pieces, characters, is_split = [], "", False
    return join([*shown, *pieces])
