"""Writes a tokenizer.json as a GGUF vocabulary that llama.cpp tokenises in the same way."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import gguf

from workbench.core.errors import InputError
from workbench.models.model import read_json

USE_A_GGUF = "Use a GGUF file of it instead, such as owner/repo/file.gguf."
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CASED_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
)
# A GGUF holds no splitting rule, only llama.cpp's name for one that it knows.
_SPLITTERS = {
    ("gpt-2",): "gpt-2",
    ("digits", "gpt-2"): "smollm",
    (_CONTRACTIONS + r"\p{N}{1,3}" + _REST,): "llama-bpe",
    (_CONTRACTIONS + r"\p{N}" + _REST,): "qwen2",
    (_CASED_WORDS + r"\p{N}" + _REST.replace(r"[\r\n]*", r"[\r\n/]*"),): "tekken",
}


def write_vocabulary(
    name: str, writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]
) -> None:
    if not (tokenizer := read_json(folder / "tokenizer.json")):
        raise InputError(f"{name} has no tokenizer.json. {USE_A_GGUF}")
    settings = read_json(folder / "tokenizer_config.json")
    if (template := folder / "chat_template.jinja").is_file():
        settings["chat_template"] = template.read_text("utf-8")
    model = tokenizer["model"]
    sentencepiece = bool(model.get("byte_fallback"))
    splitter = _SPLITTERS.get(_splitting_steps(tokenizer.get("pre_tokenizer")))
    if "merges" not in model or not (sentencepiece or splitter):
        raise InputError(f"{name} splits text by a rule that is not converted here. {USE_A_GGUF}")
    tokens, kinds = _tokens(tokenizer, config["vocab_size"], sentencepiece)
    merges = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"]]
    writer.add_tokenizer_model("llama" if sentencepiece else "gpt2")
    writer.add_tokenizer_pre("default" if sentencepiece or not splitter else splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    if sentencepiece:
        # There llama.cpp joins the pair whose result scores highest, so scores stand for ranks.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])
        writer.add_add_space_prefix(_prepends_space(tokenizer))
    else:
        writer.add_token_merges([" ".join(pair) for pair in merges])
    special = _special_tokens(tokenizer, settings, config)
    # Left unsaid, llama.cpp would go by the kind of vocabulary and not by this model.
    adds_bos = settings.get("add_bos_token", _leads_with_special(tokenizer))
    special.add_special_token = {"bos": bool(adds_bos)}
    if isinstance(templates := special.chat_template, list):
        special.chat_template = {one["name"]: one["template"] for one in templates}.get("default")
    special.add_to_gguf(writer, quiet=True)


def _splitting_steps(step: dict[str, Any] | None) -> tuple[str, ...]:
    match step:
        case {"type": "Sequence", "pretokenizers": steps}:
            return tuple(name for inner in steps for name in _splitting_steps(inner))
        case {"type": "ByteLevel", "use_regex": False}:
            return ()
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ("gpt-2",)
        case {"type": "Digits", "individual_digits": True}:
            return ("digits",)
        case {"type": "Split", "pattern": {"Regex": pattern}}:
            return (pattern,)
    return ("unknown",)


def _tokens(
    tokenizer: dict[str, Any], size: int, sentencepiece: bool
) -> tuple[list[str], list[int]]:
    kind = gguf.TokenType
    entries = {}
    for text, index in tokenizer["model"]["vocab"].items():
        is_byte = sentencepiece and _BYTE_TOKEN.fullmatch(text)
        entries[index] = (text, kind.BYTE if is_byte else kind.NORMAL)
    for added in tokenizer.get("added_tokens", []):
        text = added["content"]
        if sentencepiece and text == tokenizer["model"].get("unk_token"):
            entries[added["id"]] = (text, kind.UNKNOWN)
        else:
            entries[added["id"]] = (text, kind.CONTROL if added["special"] else kind.USER_DEFINED)
    # The embedding table is often padded past the last token.
    rows = [entries.get(index, (f"[PAD{index}]", kind.UNUSED)) for index in range(size)]
    return [text for text, _ in rows], [int(value) for _, value in rows]


def _prepends_space(tokenizer: dict[str, Any]) -> bool:
    steps = json.dumps([tokenizer.get("normalizer"), tokenizer.get("pre_tokenizer")])
    return '"Prepend"' in steps or ('"Metaspace"' in steps and '"never"' not in steps)


def _leads_with_special(tokenizer: dict[str, Any]) -> bool:
    after = tokenizer.get("post_processor") or {}
    templates = [step["single"] for step in after.get("processors", [after]) if step.get("single")]
    return any("SpecialToken" in template[0] for template in templates)


def _special_tokens(
    tokenizer: dict[str, Any], settings: dict[str, Any], config: dict[str, Any]
) -> gguf.SpecialVocab:
    """The library reads one folder, and takes one id for a role where a model may list several."""
    firsts = {key: ids[0] for key, ids in config.items() if isinstance(ids, list) and ids}
    ids = {key: value for key, value in (config | firsts).items() if value != -1}
    files = {"tokenizer": tokenizer, "tokenizer_config": settings, "config": ids}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, f"{name}.json").write_text(json.dumps(content))
        return gguf.SpecialVocab(folder, False, ("bos", "eos", "unk", "pad"), config["vocab_size"])
