"""What every kind of tokenizer has in common: a list of tokens, and an encoder for text."""

import copy
import functools
import hashlib
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from workbench.core.checks import MAX_TOKEN, TokenArray, Tokens, as_token_ids
from workbench.core.errors import InputError, UnavailableError

SPACE_MARK = "▁"

# Byte-level vocabularies spell each byte as one visible character: itself, or one from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = sorted(set(range(256)) - set(_VISIBLE))
BYTE_SPELLINGS = [chr(b if b in _VISIBLE else 256 + _INVISIBLE.index(b)) for b in range(256)]
_SPELLED_BYTES = {spelling: bytes([byte]) for byte, spelling in enumerate(BYTE_SPELLINGS)}

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_SURROGATE = re.compile("[\ud800-\udfff]")

Style = Literal["byte-level", "sentencepiece", "wordpiece"]


@dataclass(frozen=True)
class Vocabulary:
    spellings: list[str]
    # Tokens that are found in the text before it is split, and so are spelled as plain text.
    special: frozenset[int]
    style: Style

    def fingerprint(self) -> str:
        """SHA-256 of the tokens in order of id. Cache files hold it, so it can never change.

        It leaves out what converting to GGUF alters: the padding at the end, and which of
        a space and U+2581 is written.
        """
        count = len(self.spellings)
        while count and self.spellings[count - 1] == padding_token(count - 1):
            count -= 1
        joined = "\0".join(self.spellings[:count]).replace(SPACE_MARK, " ")
        return hashlib.sha256(joined.encode("utf-8", "surrogatepass")).hexdigest()

    def token_bytes(self, token: int) -> bytes:
        spelling = self.spellings[token]
        if token in self.special:
            return utf8(spelling)
        if self.style == "byte-level":
            return b"".join(_SPELLED_BYTES.get(letter) or utf8(letter) for letter in spelling)
        if self.style == "wordpiece":
            return utf8(spelling[2:] if spelling.startswith("##") else f" {spelling}")
        if byte := _BYTE_TOKEN.fullmatch(spelling):
            return bytes.fromhex(byte[1])
        return utf8(spelling.replace(SPACE_MARK, " "))


@dataclass(frozen=True)
class Encoder:
    """`encode` may be called from many threads. Bytes that are not UTF-8 come as surrogates."""

    encode: Callable[[str], TokenArray]
    leading: tuple[int, ...] = ()
    trailing: tuple[int, ...] = ()

    @classmethod
    def observing(cls, encode: Callable[[str], TokenArray], wrapped: list[int]) -> "Encoder":
        """Learns BOS and EOS from `wrapped`, the ids of "a" when those are added."""
        bare = encode("a").tolist()
        start = next((at for at in range(len(wrapped)) if wrapped[at : at + len(bare)] == bare), 0)
        return cls(encode, tuple(wrapped[:start]), tuple(wrapped[start + len(bare) :]))


class Tokenizer:
    """Turns text into the ids that llama.cpp gives it. Made by `wb.tokenizer`."""

    def __init__(
        self,
        name: str,
        vocabulary: Vocabulary,
        make_encoder: Callable[[], Encoder],
        *,
        path: Path,
        key: str,
        is_stand_in: bool = False,
    ) -> None:
        self.name, self.path = name, path
        self.vocab_size = len(vocabulary.spellings)
        if not 0 < self.vocab_size <= MAX_TOKEN + 1:
            raise InputError(
                f"{name} has {self.vocab_size:,} tokens; use one with 1 to {MAX_TOKEN + 1:,}."
            )
        # Equal fingerprints: ids mean the same. Equal keys: a text also gets the same ids.
        self.fingerprint = vocabulary.fingerprint()
        self.key = key
        self.is_stand_in = is_stand_in
        self._vocabulary = vocabulary
        self._make_encoder = functools.cache(make_encoder)
        self._lock = threading.Lock()

    @property
    def encoder(self) -> Encoder:
        """Made on first use, since work that is already stored needs none."""
        with self._lock:
            return self._make_encoder()

    def or_else(self, make_encoder: Callable[[], Encoder]) -> "Tokenizer":
        """A copy that turns to `make_encoder` if its own encoder needs what is not installed."""

        def either() -> Encoder:
            try:
                return self.encoder
            except UnavailableError:
                return make_encoder()

        other = copy.copy(self)
        other._make_encoder, other._lock = functools.cache(either), threading.Lock()
        return other

    def encode(self, text: str, *, add_special: bool = False) -> TokenArray:
        """The ids of `text`. `add_special` adds BOS and EOS, if the model asks for them."""
        if not isinstance(text, str):
            raise InputError(f"Expected text to encode, not {text!r:.60}.")
        ids = self.encoder.encode(text)
        if not add_special:
            return ids
        leading, trailing = as_token_ids(self.encoder.leading), as_token_ids(self.encoder.trailing)
        return np.concatenate([leading, ids, trailing])

    def decode(self, ids: Tokens) -> str:
        """The text of `ids`, special tokens included. Half a character becomes U+FFFD."""
        pieces = map(self._vocabulary.token_bytes, self.known_ids(ids).tolist())
        return b"".join(pieces).decode(errors="replace")

    def token_bytes(self, token: int) -> bytes:
        """What one token stands for, which need not be whole characters."""
        return self._vocabulary.token_bytes(self.known_ids([token]).item())

    @property
    def spellings(self) -> list[str]:
        return self._vocabulary.spellings

    def pieces(self) -> list[bytes]:
        """What every token stands for, in order of id."""
        return list(map(self._vocabulary.token_bytes, range(self.vocab_size)))

    def known_ids(self, ids: Tokens) -> TokenArray:
        checked = as_token_ids(ids)
        if checked.size and checked.max() >= self.vocab_size:
            raise InputError(
                f"Token id {checked.max()} is beyond the {self.vocab_size:,} tokens of "
                f"{self.name}. Use the tokenizer that made these ids."
            )
        return checked

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name}: {self.vocab_size:,} tokens>"


def padding_token(token: int) -> str:
    """What llama.cpp's converter calls an id that has no token."""
    return f"[PAD{token}]"


def has_surrogates(text: str) -> bool:
    return not text.isascii() and bool(_SURROGATE.search(text))


def without_surrogates(text: str) -> str:
    """One U+FFFD for each byte that was not UTF-8, as in llama.cpp."""
    return _SURROGATE.sub("\ufffd", text)


def utf8(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return without_surrogates(text).encode()
