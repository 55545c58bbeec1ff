"""What a model's files say of it. Nothing here needs an engine."""

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from workbench.chats.conversation import Messages
from workbench.chats.template import Template
from workbench.core import store
from workbench.core.checks import TokenArray, as_token_ids
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import memory
from workbench.models import footprint
from workbench.models.sampling import Sampling
from workbench.text.gguf_metadata import is_gguf, read_metadata, read_tensors

if TYPE_CHECKING:
    from workbench.text.vocabulary import Encoder, Tokenizer

Format = Literal["gguf", "mlx"]

MTP = "draft-mtp"
# By a file's architecture, or else by the start of its name. draft-dflash runs that whole family.
_HEAD_KINDS = {
    r"eagle3": "draft-eagle3",
    r"dflash\d*|dspark": "draft-dflash",
    r"mtp|.*[-_](assistant|mtp)": MTP,
}
_HEAD_PREFIX = re.compile(r"^(mtp|dflash|dspark|eagle3)-")
ONLY_FOR_OLLAMA = (
    "Ollama keeps some models in a form that only it reads. Get the same model as a GGUF from "
    "huggingface.co, and give it as owner/repo/file.gguf."
)
_GGUF_SHARD = re.compile(r"(.*)-(\d{5})-of-(\d{5})\.gguf")
_SAFETENSORS_SHARD = re.compile(r"model-\d+-of-(\d+)\.safetensors")
# A layer that keeps a state shows in the names of its settings or of its tensors, in either format.
_KEEPS_STATE = re.compile(
    r"(\b|_)(ssm|wkv|shortconv|kda|mamba|time_mix|recurrent_layers|full_attention_interval)(\b|_)"
    r"|\.compress_ratios$|^(linear_conv_|linear_attn_|conv_L_cache|conv_kernel)"
)
_SAMPLING_KEYS = {"temperature": "temp", "top_k": "top_k", "top_p": "top_p", "min_p": "min_p"}


@dataclass(eq=False, repr=False)
class Model:
    """A GGUF, whose header is its `metadata`, or a folder for MLX, whose config.json is."""

    name: str  # for people
    metadata: dict[str, Any]
    size_bytes: int  # of its weights
    files: tuple[Path, ...] = ()  # of its weights
    format: Format = "gguf"
    tensor_names: tuple[str, ...] = ()  # of a GGUF
    # An engine's own, for a vocabulary that we cannot split without it.
    spare_encoder: "Callable[[], Encoder] | None" = None

    @classmethod
    def from_gguf(cls, path: Path, name: str, *, arrays: bool = True) -> Self:
        """A model that can run. `path` may be any part of a split one."""
        model = cls.header_of(path, name, arrays=arrays)
        model.require_runnable()
        return model

    @classmethod
    def header_of(cls, path: Path, name: str = "", *, arrays: bool = True) -> Self:
        """Of any GGUF, be it a head or a bare vocabulary. Without `arrays` it is quick."""
        name = name or path.stem
        files = tuple(path.with_name(shard) for shard in shard_names(path.name))
        if missing := [file for file in files if not file.is_file()]:
            raise InputError(f"{missing[0]}, a part of {name}, is missing; fetch it too.")
        metadata = read_metadata(files[0], arrays=arrays)
        tensors = tuple(tensor.name for file in files for tensor in read_tensors(file))
        size = sum(file.stat().st_size for file in files)
        return cls(name, metadata, size, files, tensor_names=tensors)

    @classmethod
    def behind(cls, tokenizer: "Tokenizer") -> Self | None:
        """What the tokenizer's GGUF, or the config.json beside it, says of their model."""
        if is_gguf(tokenizer.path):
            metadata = read_metadata(tokenizer.path)
            tensors = tuple(tensor.name for tensor in read_tensors(tokenizer.path))
            return cls(tokenizer.name, metadata, 0, (tokenizer.path,), tensor_names=tensors)
        config = _config_in(tokenizer.path.parent)
        return cls(tokenizer.name, config, 0, (tokenizer.path,), "mlx") if config else None

    @classmethod
    def from_folder(cls, folder: Path, name: str) -> Self:
        files, config = safetensors_in(folder), _config_in(folder)
        needed = {
            "a config.json that names its model_type": config.get("model_type"),
            "some or all of its safetensors": files,
            "a tokenizer.json": (folder / "tokenizer.json").is_file(),
        }
        if missing := [what for what, there in needed.items() if not there]:
            raise InputError(f"{name} lacks {' and '.join(missing)}; fetch it again.")
        return cls(name, config, sum(file.stat().st_size for file in files), files, "mlx")

    def __repr__(self) -> str:
        kind = "Model" if self.format == "gguf" else "MLX model"
        return f"<{kind} {self.name}: {self.size_bytes / 1e6:,.0f} MB>"

    @property
    def path(self) -> Path:
        """What an engine is given: the first file of a GGUF, or the folder."""
        return self.files[0] if self.format == "gguf" else self.files[0].parent

    @functools.cached_property
    def content_hash(self) -> str:
        """Stored answers and curves are filed under it."""
        settings = [self.path / "config.json"] if self.format == "mlx" else []
        hashes = [store.file_hash(file) for file in [*self.files, *settings]]
        return hashes[0] if len(hashes) == 1 else store.key_of(*hashes)

    def shape(self, key: str) -> int:
        """A GGUF's setting such as "block_count", or 0 if it has none."""
        return footprint.shape(self.metadata, key)

    @property
    def context_length(self) -> int | None:
        """The context that it was trained for, if that is known."""
        if self.format == "gguf":
            return self.shape("context_length") or None
        return self.metadata.get("max_position_embeddings") or self.metadata.get("n_positions")

    @property
    def vocab_size(self) -> int:
        if self.format == "gguf":
            return footprint.vocabulary_size(self.metadata)
        return self.metadata.get("vocab_size") or self.tokenizer.vocab_size

    @property
    def quantisation(self) -> str:
        """Such as "Q4_K_M" or "MLX 4-bit"."""
        if self.format == "mlx":
            packing = self.metadata.get("quantization")
            return f"MLX {packing.get('bits')}-bit" if isinstance(packing, dict) else "MLX"
        from gguf import LlamaFileType

        try:
            return LlamaFileType(self.metadata["general.file_type"]).name.split("_", 1)[-1]
        except (KeyError, ValueError):
            return "unknown"

    @property
    def architecture(self) -> str:
        key = "general.architecture" if self.format == "gguf" else "model_type"
        return str(self.metadata.get(key, ""))

    @property
    def rolls_back(self) -> bool:
        """False for a recurrent or hybrid model, whose rejected tokens cost a second pass."""
        settings = [key for key, value in self.metadata.items() if value]
        return not any(map(_KEEPS_STATE.search, [*settings, *self.tensor_names]))

    @property
    def has_experts(self) -> bool:
        return any(value and "expert" in key for key, value in self.metadata.items())

    @property
    def has_mtp_head(self) -> bool:
        """Whether it holds a layer that predicts further tokens. Many declare one and lack it."""
        return any(".nextn." in name for name in self.tensor_names)

    @property
    def head_kind(self) -> str | None:
        """If the file is only a head for another model, the `--spec-type` that runs it."""
        if self.has_mtp_head and not any(name.startswith("blk.0.") for name in self.tensor_names):
            return MTP
        for word in (self.architecture, *_HEAD_PREFIX.findall(self.path.name.lower())):
            for pattern, kind in _HEAD_KINDS.items():
                if re.fullmatch(pattern, word):
                    return kind
        return None

    @property
    def sampling(self) -> Sampling:
        """What llama-server does when a request says nothing. A GGUF's own settings come first."""
        own = {}
        for name, key in _SAMPLING_KEYS.items():
            if isinstance(value := self.metadata.get(f"general.sampling.{key}"), int | float):
                # They are stored as float32, and llama.cpp takes a negative value for 0.
                own[name] = round(max(value, 0), 6)
        return Sampling().changed(**own)

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        from workbench.text.tokenizers import tokenizer

        own = tokenizer(self.path)
        return own.or_else(self.spare_encoder) if self.spare_encoder else own

    @functools.cached_property
    def template(self) -> Template:
        if self.format == "gguf":
            return Template.of_gguf(self.metadata)
        template = Template.of_tokenizer(self.tokenizer)
        ends = set(template.end_tokens)
        for settings in (self.metadata, read_json(self.path / "generation_config.json")):
            named = settings.get("eos_token_id")
            listed = named if isinstance(named, list) else [named]
            ends |= {token for token in listed if isinstance(token, int)}
        return replace(template, end_tokens=frozenset(ends))

    @property
    def end_tokens(self) -> frozenset[int]:
        """The ids that end an answer: none, one or several."""
        return self.template.end_tokens

    def chat_prompt(self, messages: Messages) -> str:
        """The messages, or one user's text, in the model's chat template if it has one."""
        return self.template.prompt(messages)

    def prompt_tokens(self, text: str) -> TokenArray:
        """The ids of `text`, behind one start token if the model expects it."""
        ids, start = self.tokenizer.encode(text), as_token_ids(self.tokenizer.encoder.leading)
        # A chat template may have written it already.
        return ids if np.array_equal(ids[: len(start)], start) else np.concatenate([start, ids])

    def context_for(self, prompt_tokens: int, new_tokens: int, ctx: int | None = None) -> int:
        """A context that holds the prompt and as much of the answer as the limit allows."""
        limit = ctx or self.context_length
        if limit and prompt_tokens >= limit:
            remedy = "raise ctx" if ctx else "pick a model with a longer context"
            raise InputError(
                f"The prompt has {prompt_tokens:,} tokens, which leaves {self.name} no room in a "
                f"context of {limit:,}. Shorten it, or {remedy}."
            )
        wanted = prompt_tokens + new_tokens
        return ctx or min(wanted, limit or wanted)

    def memory_bytes(self, ctx: int, *, batch: int = 512, sequences: int = 1) -> int:
        """An estimate of what loading it and filling the context adds to a process.

        Of a model for MLX, only the weights are counted.
        """
        if self.format == "mlx":
            return self.size_bytes
        kv = sequences * footprint.kv_bytes(self.metadata, ctx)
        return self.size_bytes + kv + footprint.working_bytes(self.metadata, ctx, batch)

    def require_runnable(self) -> None:
        """Refuses a GGUF that is no model that llama.cpp can run alone, and says what it is."""
        if objection := _objection(self):
            raise InputError(f"{self.name} {objection}")

    def require_room(self, ctx: int, *, batch: int = 512, sequences: int = 1) -> None:
        """Refuses a context that the model was not trained for, or that memory cannot hold."""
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


ModelSource = Model | store.PathLike | None


def _objection(model: Model) -> str | None:
    metadata, architecture = model.metadata, model.architecture
    no_text = "which generates no text; pick a language model."
    if architecture == "clip":
        return f"is a vision projector, {no_text}"
    if metadata.get("general.type") in ("adapter", "imatrix") or not architecture:
        return f"is an adapter or some other companion of a model, {no_text}"
    if model.head_kind:
        return "is a draft head, which runs only beside its model. Pick that model."
    if not metadata.get(f"{architecture}.attention.causal", True) or model.shape("pooling_type"):
        return f"is an embedding model, {no_text}"
    # llama.cpp spells it gpt-oss, and keeps a model's vision layers in a file of their own.
    if architecture == "gptoss" or (model.shape("vision.block_count") and is_ollamas(model.path)):
        return f"is not a GGUF that llama.cpp can load. {ONLY_FOR_OLLAMA}"
    if not model.tensor_names:
        return "holds no weights; it can serve as a tokenizer, not a model."
    return None


def _config_in(folder: Path) -> dict[str, Any]:
    """A model that also sees keeps its language settings one level down."""
    config = read_json(folder / "config.json")
    return (config.get("text_config") or {}) | config


def is_ollamas(path: Path) -> bool:
    return path.name.startswith("sha256-")


def shard_names(name: str) -> list[str]:
    """All the files of a model that is split like `m-00001-of-00003.gguf`; else just `name`."""
    if not (match := _GGUF_SHARD.fullmatch(name)) or not int(match[3]):
        return [name]
    return [f"{match[1]}-{part + 1:05}-of-{match[3]}.gguf" for part in range(int(match[3]))]


def safetensors_in(folder: Path) -> tuple[Path, ...]:
    """Empty unless all are there. An index is no guide: some conversions keep a stale one."""
    files = sorted(file for file in folder.glob("model*.safetensors") if file.is_file())
    parts = (_SAFETENSORS_SHARD.fullmatch(file.name) for file in files)
    wanted = max((int(part[1]) for part in parts if part), default=1)
    return tuple(files) if len(files) >= wanted else ()


def indexed_weights(folder: Path) -> list[str]:
    """The names of the shards that a folder's index lists, if it has one."""
    index = folder / "model.safetensors.index.json"
    shards = sorted(set(read_json(index).get("weight_map", {}).values()))
    if any(Path(shard).name != shard for shard in shards):
        raise InputError(f"{index} names a file outside its folder; fetch the model again.")
    return shards


def read_json(path: Path) -> dict[str, Any]:
    """A model's file of settings. Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path} ({error}); fetch the model again.") from error
