"""The chat template and end tokens that go with a GGUF file or a tokenizer. It needs no weights."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.chats.chat import Template
from workbench.core import store
from workbench.core.errors import InputError, WorkbenchError
from workbench.text import hub
from workbench.text.gguf_metadata import is_gguf, read_metadata

if TYPE_CHECKING:
    from workbench.text.tokenizers import Tokenizer

# Files often name one end token of several, so llama.cpp also knows these by their text.
_END_TEXTS = {
    *("<|endoftext|>", "<|end_of_text|>", "<eos>", "<｜end▁of▁sentence｜>", "<EOT>", "[EOS]"),
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<turn|>", "<|eot|>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "[EOT]", "[e~[", "<|tool_response>"),
}
_PLAIN = (
    "{{ messages | map(attribute='content') | join('\\n\\n') }}",
    "no chat template, so messages are joined by blank lines",
)
_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    "ChatML, since no chat template was found",
)


class ChatFormat(NamedTuple):
    template: Template
    end_tokens: frozenset[int]


def of_gguf(metadata: Mapping[str, Any], *, guess_chatml: bool = False) -> ChatFormat:
    tokens = metadata.get("tokenizer.ggml.tokens")
    tokens = tokens if isinstance(tokens, list) else []
    ids = [metadata.get(f"tokenizer.ggml.{role}_token_id") for role in ("bos", "eos", "eot", "eom")]
    bos, *ends = (tokens[at] if isinstance(at, int) and 0 <= at < len(tokens) else "" for at in ids)
    return _format(metadata.get("tokenizer.chat_template"), tokens, bos, ends, guess_chatml)


def of_tokenizer(tokenizer: "Tokenizer") -> ChatFormat:
    """From its GGUF file, or from the files beside its tokenizer.json, here or on the hub."""
    if is_gguf(tokenizer.path):
        return of_gguf(read_metadata(tokenizer.path), guess_chatml=True)
    try:
        config = json.loads(_beside(tokenizer, "tokenizer_config.json") or "{}")
        source = _beside(tokenizer, "chat_template.jinja") or config.get("chat_template")
        if isinstance(source, list):
            source = {one["name"]: one["template"] for one in source}.get("default")
        named = [config.get(key) or "" for key in ("bos_token", "eos_token")]
        bos, eos = (one["content"] if isinstance(one, dict) else one for one in named)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"The chat template beside {tokenizer.name} cannot be read ({error}). Get it again."
        ) from error
    return _format(source, tokenizer.spellings, bos, [eos], guess_chatml=True)


def _beside(tokenizer: "Tokenizer", filename: str) -> str | None:
    path: Path = tokenizer.path.with_name(filename)
    # The hub client keeps a file in models--OWNER--NAME/snapshots/REVISION.
    found = re.fullmatch("models--(.+)", path.parent.parent.parent.name)
    repository = found[1].replace("--", "/", 1) if found else None
    if path.parent == store.cache_dir() / "downloads":  # where version 0.1 kept them
        repository = "/".join(tokenizer.name.split("/")[:2])
    if repository and not path.exists():
        with suppress(WorkbenchError):  # The reading says which template was used.
            path = hub.download(repository, filename)
    return path.read_text("utf-8-sig") if path.exists() else None


def _format(
    source: object, tokens: list[str], bos: str, declared: Iterable[str], guess_chatml: bool
) -> ChatFormat:
    # Where these tokens exist, <|end|> closes only a thought.
    texts = _END_TEXTS - {"<|end|>"} if {"<|return|>", "<|flush|>"} & set(tokens) else _END_TEXTS
    wanted = (texts | set(declared)) - {""}
    ends = {token: text for token, text in enumerate(tokens) if text in wanted}
    eos = next(filter(None, [*declared, *ends.values()]), "")
    if isinstance(source, str) and source:
        name = Template.name
    else:
        source, name = _CHATML if guess_chatml and "<|im_start|>" in tokens else _PLAIN
    return ChatFormat(Template(source, bos, eos, tuple(ends.values()), name), frozenset(ends))
