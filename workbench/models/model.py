"""A GGUF model, as far as it can be known without loading it."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.chats import chat, formats
from workbench.core import store
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import memory
from workbench.models import footprint
from workbench.models.engine import Description
from workbench.text.gguf_metadata import read_metadata, read_tensors

if TYPE_CHECKING:
    from workbench.text.tokenizers import Tokenizer

_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")


def shard_names(name: str) -> list[str]:
    """All the files of a model that is split like `m-00001-of-00003.gguf`; else just `name`."""
    if not (match := _SHARD.fullmatch(name)) or not int(match[3]):
        return [name]
    return [f"{match[1]}-{part + 1:05}-of-{match[3]}.gguf" for part in range(int(match[3]))]


def why_it_cannot_generate(metadata: dict[str, Any]) -> str | None:
    architecture = metadata.get("general.architecture")
    if architecture == "clip":
        return "a vision projector"
    if metadata.get("general.type") in ("adapter", "imatrix") or not architecture:
        return "an adapter or some other companion of a model"
    causal = metadata.get(f"{architecture}.attention.causal", True)
    if not causal or metadata.get(f"{architecture}.pooling_type"):
        return "an embedding model"
    return None


class Model(Description):
    """A GGUF model, with its header as `metadata`. Nothing here needs llama.cpp."""

    def __init__(self, path: Path, name: str) -> None:
        self.files = [path.with_name(shard) for shard in shard_names(path.name)]
        self.path, self.name = self.files[0], name
        if missing := [file for file in self.files if not file.is_file()]:
            raise InputError(f"{missing[0]}, a part of {name}, is missing; fetch it too.")
        self.metadata = read_metadata(self.path)
        if kind := why_it_cannot_generate(self.metadata):
            raise InputError(f"{name} is {kind}, which generates no text; pick a language model.")
        if not any(read_tensors(file) for file in self.files):
            raise InputError(f"{name} holds no weights; it can serve as a tokenizer, not a model.")
        self.size_bytes = sum(file.stat().st_size for file in self.files)

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.size_bytes / 1e6:,.0f} MB>"

    @functools.cached_property
    def content_hash(self) -> str:
        hashes = [store.file_hash(file) for file in self.files]
        return hashes[0] if len(hashes) == 1 else store.key_of(*hashes)

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        from workbench.text.tokenizers import tokenizer

        return tokenizer(self.path)

    @property
    def context_length(self) -> int | None:
        return footprint.Shape(self.metadata)["context_length"] or None

    @property
    def vocab_size(self) -> int:
        return footprint.vocabulary_size(self.metadata)

    @functools.cached_property
    def chat_format(self) -> formats.ChatFormat:
        return formats.of_gguf(self.metadata)

    @property
    def end_tokens(self) -> frozenset[int]:
        return self.chat_format.end_tokens

    def chat_prompt(self, messages: chat.Messages) -> str:
        return self.chat_format.template.prompt(messages)

    def memory_bytes(self, ctx: int, *, batch: int = 512, sequences: int = 1) -> int:
        """An estimate of what loading it and filling the context adds to a process."""
        kv = sequences * footprint.kv_bytes(self.metadata, ctx)
        return self.size_bytes + kv + footprint.working_bytes(self.metadata, ctx, batch)

    def require_room(self, ctx: int, *, batch: int = 512, sequences: int = 1) -> None:
        if self.context_length and ctx > self.context_length:
            raise InputError(
                f"{self.name} has a context of {self.context_length:,} tokens, not {ctx:,}. "
                "Shorten the text, or pick a model with a longer context."
            )
        needed = self.memory_bytes(ctx, batch=batch, sequences=sequences)
        total = memory.total_bytes()
        if total and needed > total - memory.SYSTEM_BYTES:
            raise UnavailableError(
                f"{self.name} needs about {needed / 2**30:.1f} GB with a context of {ctx:,} "
                f"({self.size_bytes / 2**30:.1f} GB of it weights), and this machine has "
                f"{total / 2**30:.1f} GB in all. Pick a smaller model, quantisation or context."
            )
