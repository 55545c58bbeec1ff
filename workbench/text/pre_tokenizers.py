"""How each family of byte-level BPE models cuts text into words, by the name that its GGUF gives.

A family that is not listed here is tokenised by llama-cpp-python.
"""

import secrets
from typing import NamedTuple

# An added token that parts the words of words.py. It is random, so that no text holds it.
SEPARATOR = f"\ufdd0{secrets.token_hex(6)}\ufdd0"


class Family(NamedTuple):
    splits: tuple[str, ...]
    # A word that is itself a token is not merged up from its bytes.
    whole_words: bool = False
    # What holds if the GGUF does not say.
    adds_bos: bool = False


GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UP_TO_3_DIGITS = r"\p{N}{1,3}"


def _gpt4_words(digits: str, letter: str = r"\p{L}") -> str:
    word = letter if letter == r"\p{L}" else f"[{letter}]"
    return rf"{_CONTRACTION}|{_LEAD}{word}+|{digits}| ?[^\s{letter}\p{{N}}]+[\r\n]*|{_SPACES}"


_FAMILIES = {
    "gpt-2 phi-2 mpt olmo jais exaone4 trillion granite-docling": Family((GPT2_WORDS,)),
    "smollm starcoder refact command-r codeshell exaone minerva-7b": Family((r"\p{N}", GPT2_WORDS)),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez": Family((_gpt4_words(r"\p{N}"),)),
    "qwen35": Family((_gpt4_words(r"\p{N}", r"\p{L}\p{M}"),)),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2": Family(
        (_gpt4_words(_UP_TO_3_DIGITS),), whole_words=True, adds_bos=True
    ),
    "dbrx smaug-bpe": Family((_gpt4_words(_UP_TO_3_DIGITS),)),
}


# llama.cpp knows only the case of ASCII letters here: any other letter counts as both.
_ASCII_CASES = (r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]")
_ALL_CASES = (r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]")


def _cased_words(suffix: str, digits: str, cases: tuple[str, str] = _ASCII_CASES) -> str:
    upper, lower = cases
    words = f"{_LEAD}{upper}*{lower}+{suffix}|{_LEAD}{upper}+{lower}*{suffix}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_FAMILIES |= {
    "gpt-4o llama4": Family((_cased_words(f"{_CONTRACTION}?", _UP_TO_3_DIGITS),)),
    "tekken": Family((_cased_words("", r"\p{N}"),), whole_words=True, adds_bos=True),
    "deepseek-v3 hunyuan-dense": Family(
        (
            _UP_TO_3_DIGITS,
            "[\u4e00-\u9fa5\u3040-\u30ff]+",
            r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
            rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
        )
    ),
}

FAMILIES = {name: family for names, family in _FAMILIES.items() for name in names.split()}

# Those that words.py knows where to cut. A tokenizer.json has two of the families in its own way.
KNOWN_SPLITS = {family.splits for family in FAMILIES.values()} | {
    (_cased_words(f"{_CONTRACTION}?", _UP_TO_3_DIGITS, _ALL_CASES),),
    (_cased_words("", r"\p{N}", _ALL_CASES),),
}
SINGLE_DIGITS = {
    splits
    for splits in KNOWN_SPLITS
    if splits != (GPT2_WORDS,) and _UP_TO_3_DIGITS not in "".join(splits)
}
