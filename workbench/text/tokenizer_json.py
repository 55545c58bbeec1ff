"""Tokenizers that the `tokenizers` library runs, adjusted so that their ids are llama.cpp's."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from workbench.core.checks import MAX_TOKEN, TokenArray
from workbench.core.errors import InputError
from workbench.text.pre_tokenizers import GPT2_WORDS, KNOWN_SPLITS, SEPARATOR
from workbench.text.vocabulary import (
    BYTE_SPELLINGS,
    SPACE_MARK,
    Encoder,
    Style,
    Vocabulary,
    padding_token,
    without_surrogates,
)

# The content of a tokenizer.json.
Description = dict[str, Any]

_EACH_DIGIT = {"type": "Digits", "individual_digits": True}


def vocabulary_of(description: Description) -> Vocabulary:
    listed = description["model"]["vocab"]
    if isinstance(listed, dict):
        by_id = dict(zip(listed.values(), listed, strict=True))
    else:
        by_id = {token: entry[0] for token, entry in enumerate(listed)}
    added = {entry["id"]: entry["content"] for entry in description.get("added_tokens") or []}
    by_id |= added
    if not 0 <= min(by_id) <= max(by_id) <= MAX_TOKEN:
        raise ValueError(f"its ids are not within 0 to {MAX_TOKEN:,}")
    spellings = [by_id.get(token) or padding_token(token) for token in range(max(by_id) + 1)]
    return Vocabulary(spellings, frozenset(added), _style(description))


def byte_level_description(
    vocabulary: Vocabulary, merges: list[str], splits: tuple[str, ...], whole_words: bool = False
) -> Description:
    """A byte-level BPE that cuts text at the matches of each pattern of `splits` in turn."""
    to_bytes = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    pre_tokenizer = {"type": "Sequence", "pretokenizers": [*map(_split, splits), to_bytes]}
    bpe = _bpe(vocabulary, merges=merges, ignore_merges=whole_words)
    return bpe | {"pre_tokenizer": pre_tokenizer}


def sentencepiece_description(
    vocabulary: Vocabulary, merges: list[tuple[str, str]], words: str, space_prefix: bool
) -> Description:
    bpe = _bpe(vocabulary, merges=merges, byte_fallback=True)
    return bpe | {"normalizer": _marking_spaces(space_prefix), "pre_tokenizer": _split(words)}


def _bpe(vocabulary: Vocabulary, **model: Any) -> Description:
    ids = {spelling: token for token, spelling in enumerate(vocabulary.spellings)}
    added = [
        _plain({"id": token, "content": vocabulary.spellings[token], "special": True})
        for token in sorted(vocabulary.special)
    ]
    return {
        "version": "1.0",
        "added_tokens": added,
        "model": {"type": "BPE", "vocab": ids, **model},
    }


def _split(pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _marking_spaces(space_prefix: bool) -> dict[str, Any]:
    """llama.cpp puts the prefix before every stretch of text, whatever that starts with."""
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
    prepend = {"type": "Prepend", "prepend": SPACE_MARK}
    return {"type": "Sequence", "normalizers": [prepend, replace]} if space_prefix else replace


def library_is_slow() -> bool:
    """mlx-lm holds `tokenizers` below 1.0, which is many times slower on a long text."""
    import tokenizers

    return tokenizers.__version__.startswith("0.")


def compile_encoder(name: str, description: Description, vocabulary: Vocabulary) -> Encoder:
    import tokenizers

    size = len(vocabulary.spellings)
    is_recent = hasattr(tokenizers.Tokenizer, "compile")  # 0.23 has no arrays of ids either.
    try:
        adjusted = _as_in_llama_cpp(description, vocabulary)
        splits = _known_splits(adjusted) if library_is_slow() else None
        if splits:
            adjusted = _with_separator(adjusted, size + len(BYTE_SPELLINGS))
        loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(adjusted))
        compiled = loaded.compile() if is_recent else loaded
        wrapped = compiled.encode("a", add_special_tokens=True).ids
    except Exception as error:  # The library raises plain exceptions too.
        raise InputError(f"Cannot use the tokenizer {name}: {error}. Get a fresh copy.") from error

    def by_library(text: str) -> TokenArray:
        if is_recent:
            encoding = compiled.encode(text, add_special_tokens=False)
            return np.from_dlpack(encoding.ids_dlpack).astype(np.int32)
        (encoding,) = compiled.encode_batch_fast([text], add_special_tokens=False)
        return np.array(encoding.ids, np.int32)

    ids_of: Callable[[str], TokenArray] = by_library
    if splits:
        from workbench.text.words import WordMemory  # It loads the C library.

        ids_of = WordMemory(by_library, adjusted, splits).encode

    def encode(text: str) -> TokenArray:
        try:
            try:
                ids = ids_of(text)
            except (UnicodeEncodeError, TypeError):
                ids = ids_of(without_surrogates(text))
        except Exception as error:
            raise InputError(f"{name} cannot tokenise this text: {error}.") from error
        return ids[ids < size] if ids.max(initial=0) >= size else ids  # Placeholders go.

    return Encoder.observing(encode, wrapped)


def _known_splits(description: Description) -> tuple[str, ...] | None:
    """The patterns that cut text into words, if they are a known family's and nothing else does."""
    whole = description.get("pre_tokenizer") or {}
    *steps, last = whole.get("pretokenizers") or [whole]
    if last.get("type") != "ByteLevel" or last.get("add_prefix_space", True):
        return None
    steps = [_split(r"\p{N}") if step == _EACH_DIGIT else step for step in steps]
    steps += [_split(GPT2_WORDS)] if last.get("use_regex", True) else []
    return next((known for known in KNOWN_SPLITS if steps == list(map(_split, known))), None)


def _with_separator(description: Description, token: int) -> Description:
    added = [
        *description["added_tokens"],
        _plain({"id": token, "content": SEPARATOR, "special": True}),
    ]
    # The library numbers an added token afresh unless the model has it too.
    vocab = description["model"]["vocab"] | {entry["content"]: entry["id"] for entry in added}
    return description | {"added_tokens": added, "model": description["model"] | {"vocab": vocab}}


def _as_in_llama_cpp(description: Description, vocabulary: Vocabulary) -> Description:
    model = dict(description["model"])
    adjusted = description | {"model": model, "padding": None, "truncation": None}
    if vocabulary.style != "byte-level" and not ("merges" in model and model.get("byte_fallback")):
        return adjusted  # llama.cpp normalises for WordPiece and Unigram, as the file does.
    model["dropout"] = None
    added = [_plain(entry) for entry in description.get("added_tokens") or []]
    adjusted["added_tokens"] = added
    if vocabulary.style == "byte-level":
        adjusted["normalizer"] = None
        # llama.cpp drops a byte that has no token only after merging, so it keeps its neighbours
        # apart. A placeholder beyond the vocabulary does the same.
        tokens = model["vocab"] | {entry["content"]: entry["id"] for entry in added}
        if absent := [spelling for spelling in BYTE_SPELLINGS if spelling not in tokens]:
            size = len(vocabulary.spellings)
            model["vocab"] = tokens | {spelling: size + n for n, spelling in enumerate(absent)}
    elif any(step.get("prepend_scheme") in ("first", "always") for step in _steps(description)):
        adjusted["normalizer"] = _marking_spaces(space_prefix=True)
        adjusted["pre_tokenizer"] = None
        adjusted.pop("piece_normalizer", None)
    return adjusted


def _plain(added_token: dict[str, Any]) -> dict[str, Any]:
    """A GGUF has no place for these flags."""
    return added_token | dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)


def _style(description: Description) -> Style:
    model = description["model"]
    if model.get("byte_level") or any(s.get("type") == "ByteLevel" for s in _steps(description)):
        return "byte-level"
    by_words = model.get("type") == "WordLevel" or model.get("continuing_subword_prefix")
    return "wordpiece" if by_words else "sentencepiece"


def _steps(description: Description) -> Iterator[dict[str, Any]]:
    """Each step that prepares text for the model, however they are nested."""
    pending = [description.get(part) for part in ("pre_tokenizer", "piece_normalizer")]
    while pending:
        step = pending.pop()
        if isinstance(step, dict):
            yield step
            pending += step.values()
        elif isinstance(step, list):
            pending += step
