"""A model as MLX reads it: a folder of safetensors, a config and a tokenizer."""

import functools
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.chats import chat, formats
from workbench.core import store
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import memory
from workbench.models.engine import Description
from workbench.text import hub

if TYPE_CHECKING:
    from workbench.text.tokenizers import Tokenizer

_SHARD = re.compile(r"model-\d+-of-(\d+)\.safetensors")


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path} ({error}); fetch the model again.") from error


def weight_files(folder: Path) -> list[Path]:
    """Empty unless all are there. An index is no guide: some conversions keep a stale one."""
    files = sorted(file for file in folder.glob("model*.safetensors") if file.is_file())
    wanted = max((int(part[1]) for f in files if (part := _SHARD.fullmatch(f.name))), default=1)
    return files if len(files) >= wanted else []


def is_quantised(folder: Path) -> bool:
    """In MLX's own way, which no other engine reads."""
    return isinstance(read_json(folder / "config.json").get("quantization"), dict)


def downloaded(repo: str, *, weights: bool = True) -> Path:
    """The weights come last, so a folder that has them is whole and needs no network."""
    folder = hub.download(repo, "config.json", revision="main").parent
    if not weights or (weight_files(folder) and (folder / "tokenizer.json").is_file()):
        return folder

    def found(name: str) -> bool:
        try:
            return bool(hub.download(repo, name, revision=folder.name))
        except InputError:
            return False

    hub.download(repo, "tokenizer.json", revision=folder.name)
    for name in ("tokenizer_config.json", "generation_config.json", "chat_template.jinja"):
        found(name)
    if not found("model.safetensors") and found(index := "model.safetensors.index.json"):
        for shard in sorted(set(read_json(folder / index).get("weight_map", {}).values())):
            if Path(shard).name == shard:  # An index could name any path.
                hub.download(repo, shard, revision=folder.name)
    return folder


class MlxModel(Description):
    """Its config is its `metadata`. Nothing here needs MLX."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.files = path, name, weight_files(path)
        config = read_json(path / "config.json")
        needed = {
            "a config.json that names its model_type": config.get("model_type"),
            "some or all of its safetensors": self.files,
            "a tokenizer.json": (path / "tokenizer.json").is_file(),
        }
        if missing := [what for what, there in needed.items() if not there]:
            raise InputError(f"{name} lacks {' and '.join(missing)}; fetch it again.")
        # A model that also sees keeps its language settings one level down.
        self.metadata: dict[str, Any] = (config.get("text_config") or {}) | config
        self.size_bytes = sum(file.stat().st_size for file in self.files)

    def __repr__(self) -> str:
        return f"<MLX model {self.name}: {self.size_bytes / 1e6:,.0f} MB>"

    @functools.cached_property
    def content_hash(self) -> str:
        return store.key_of(*map(store.file_hash, [*self.files, self.path / "config.json"]))

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        from workbench.text.tokenizers import tokenizer

        return tokenizer(self.path)

    @property
    def context_length(self) -> int | None:
        return self.metadata.get("max_position_embeddings") or self.metadata.get("n_positions")

    @functools.cached_property
    def chat_format(self) -> formats.ChatFormat:
        template, ends = formats.of_tokenizer(self.tokenizer)
        for settings in (self.metadata, read_json(self.path / "generation_config.json")):
            named = settings.get("eos_token_id")
            listed = named if isinstance(named, list) else [named]
            ends |= {token for token in listed if isinstance(token, int)}
        return formats.ChatFormat(template, ends)

    @property
    def end_tokens(self) -> frozenset[int]:
        return self.chat_format.end_tokens

    def chat_prompt(self, messages: chat.Messages) -> str:
        return self.chat_format.template.prompt(messages)

    def require_room(self, ctx: int) -> None:
        if self.context_length and ctx > self.context_length:
            raise InputError(
                f"{self.name} has a context of {self.context_length:,} tokens, not {ctx:,}. "
                "Shorten the text, or pick a model with a longer context."
            )
        total = memory.total_bytes()
        if total and self.size_bytes > total - memory.SYSTEM_BYTES:
            raise UnavailableError(
                f"{self.name} has {self.size_bytes / 2**30:.1f} GB of weights, and this machine "
                f"{total / 2**30:.1f} GB in all. Pick a smaller model or quantisation."
            )
