"""The tokenizer that a GGUF file holds."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core import store
from workbench.core.checks import TokenArray
from workbench.core.errors import InputError
from workbench.text.gguf_metadata import read_metadata
from workbench.text.llama_encoder import llama_encoder
from workbench.text.pre_tokenizers import FAMILIES
from workbench.text.sentencepiece import equivalent_merges, sentencepiece_encode, word_pattern
from workbench.text.tokenizer_json import (
    byte_level_description,
    compile_encoder,
    sentencepiece_description,
)
from workbench.text.vocabulary import Encoder, Tokenizer, Vocabulary, has_surrogates

_PREFIX = "tokenizer.ggml."
# Of the GGUF token types: unknown, control and user-defined.
_SPECIAL_TYPES = (2, 3, 4)
# llama.cpp takes these for control tokens even where a file marks them as ordinary.
_END_MARKERS = frozenset(
    {"<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "</s>"}
)


def gguf_tokenizer(path: Path, name: str) -> Tokenizer:
    metadata = read_metadata(path)
    fields = {k.removeprefix(_PREFIX): v for k, v in metadata.items() if k.startswith(_PREFIX)}
    _check(path, fields)
    vocabulary = _vocabulary(fields)
    # llama.cpp goes by the model's name for this.
    model_name = str(metadata.get("general.name")).lower()
    strips = "phi-3" in model_name or "phi3" in model_name

    def make_encoder() -> Encoder:
        kind, pre = fields["model"], fields.get("pre", "default")
        if kind == "llama":
            encoder = _sentencepiece(path, fields, vocabulary, strips)
            return _with_ends(encoder, fields, True, (1, 2))
        if kind != "gpt2" or pre not in FAMILIES or strips:
            return llama_encoder(path, f"{kind}, {pre}")
        family = FAMILIES[pre]
        # Of a repeated merge llama.cpp keeps the first, and `tokenizers` the last.
        merges = list(dict.fromkeys(fields["merges"]))
        description = byte_level_description(vocabulary, merges, family.splits, family.whole_words)
        encoder = compile_encoder(str(path), description, vocabulary)
        return _with_ends(encoder, fields, family.adds_bos, (11, 11))

    content = hashlib.sha256(ascii(sorted(fields.items())).encode()).hexdigest()
    return Tokenizer(name, vocabulary, make_encoder, path=path, key=store.key_of(content, strips))


def _check(path: Path, fields: dict[str, Any]) -> None:
    def holds(name: str, kinds: Any, least: int) -> bool:
        value = fields.get(name)
        return isinstance(value, list) and len(value) >= least and isinstance(value[0], kinds)

    if not holds("tokens", str, 1) or not isinstance(fields.get("model"), str):
        raise InputError(f"{path} holds no tokenizer. Give the model's main GGUF file.")
    count = len(fields["tokens"])
    sound = {
        "merges": fields["model"] != "gpt2" or holds("merges", str, 1),
        "token_type": "token_type" not in fields or holds("token_type", int, count),
        "scores": "scores" not in fields or holds("scores", int | float, count),
        "pre": isinstance(fields.get("pre", ""), str),
    }
    for name, is_sound in sound.items():
        if not is_sound:
            raise InputError(f"Cannot use {path}: {_PREFIX}{name} is damaged. Convert it again.")


def _vocabulary(fields: dict[str, Any]) -> Vocabulary:
    spellings = fields["tokens"]
    types = fields.get("token_type") or [1] * len(spellings)
    special = frozenset(
        token
        for token, (spelling, kind) in enumerate(zip(spellings, types, strict=False))
        if spelling and (kind in _SPECIAL_TYPES or spelling in _END_MARKERS)
    )
    is_byte_level = fields["model"] == "gpt2" and "<0x0A>" not in spellings
    return Vocabulary(spellings, special, "byte-level" if is_byte_level else "sentencepiece")


def _sentencepiece(
    path: Path, fields: dict[str, Any], vocabulary: Vocabulary, strips: bool
) -> Encoder:
    scores = fields.get("scores") or [0.0] * len(vocabulary.spellings)
    space_prefix = bool(fields.get("add_space_prefix", True))
    stripping = frozenset(
        token
        for token in vocabulary.special
        if strips and vocabulary.spellings[token] not in ("<unk>", "<s>", "<|endoftext|>")
    )
    general = sentencepiece_encode(vocabulary, scores, space_prefix=space_prefix, strips=stripping)
    merges = equivalent_merges(vocabulary, scores)
    if merges is None:
        return Encoder(general)
    description = sentencepiece_description(
        vocabulary, merges, word_pattern(vocabulary), space_prefix
    )
    fast = compile_encoder(str(path), description, vocabulary).encode
    stripping_ids = list(stripping)

    def encode(text: str) -> TokenArray:
        # The library cannot take bytes that are not UTF-8, and strips other white space.
        if has_surrogates(text) or np.isin(ids := fast(text), stripping_ids).any():
            return general(text)
        return ids

    return Encoder(encode)


def _with_ends(
    encoder: Encoder, fields: dict[str, Any], adds_bos: bool, default_ids: tuple[int, int]
) -> Encoder:
    """Adds BOS and EOS as the file says, or else as llama.cpp assumes."""

    def end(name: str, added: bool, default: int) -> tuple[int, ...]:
        token = fields.get(f"{name}_token_id")
        if not (isinstance(token, int) and 0 <= token < len(fields["tokens"])):
            token = default
        return (token,) if fields.get(f"add_{name}_token", added) else ()

    leading, trailing = end("bos", adds_bos, default_ids[0]), end("eos", False, default_ids[1])
    return dataclasses.replace(encoder, leading=leading, trailing=trailing)
