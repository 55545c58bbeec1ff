"""What can draft for a model in llama-server: a head inside it or beside it, or a smaller model."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models import discovery
from workbench.models.model import MTP, Model

DRAFT_MODEL = "draft-simple"
# llama.cpp's own allowances, in common/speculative.cpp: for padding, and for special tokens.
_VOCABULARY_SLACK, _FIRST_COMPARED = 128, 5
# A token of a larger one costs too much of the pass that it might save.
_LARGEST_SHARE = 0.5

_QWEN = (
    "get an mtp-*.gguf made for it, as in ggml-org/Qwen3.8-27B-GGUF, or a GGUF that has it "
    "inside, as in unsloth/Qwen3.6-27B-MTP-GGUF"
)
_CONVERT = "convert one that was made for it with llama.cpp's convert_hf_to_gguf.py, such as"
# By architecture. A file cannot say that a head was published for it, unless it was cut out.
_PUBLISHED_HEADS = {
    "qwen35": f"an MTP head: {_QWEN}",
    "qwen35moe": f"an MTP head: {_QWEN}",
    "gemma4": "an MTP head: get its mtp-*.gguf, as in unsloth/gemma-4-26B-A4B-it-qat-GGUF",
    "qwen3": f"DFlash and EAGLE-3 heads: {_CONVERT} z-lab/Qwen3-4B-DFlash",
    "qwen3moe": f"EAGLE-3 heads: {_CONVERT} AngelSlim/Qwen3-a3B_eagle3",
    "gpt-oss": f"EAGLE-3 heads: {_CONVERT} RedHatAI/gpt-oss-20b-speculator.eagle3",
}


@dataclass(frozen=True)
class Draft:
    kind: str  # as --spec-type takes it
    name: str
    path: Path | None = None  # None for a head inside the model
    size_bytes: int = 0

    @property
    def is_head(self) -> bool:
        """A head reads the model's hidden state, so it runs only beside that model."""
        return self.kind != DRAFT_MODEL

    @property
    def flags(self) -> list[str]:
        return ["--spec-type", self.kind, *(["-md", str(self.path)] if self.path else [])]


def drafts_for(model: Model, named: Iterable[store.PathLike] = ()) -> list[Draft]:
    """Those that are named, then the heads and the models on this disk, each smallest first."""
    given = [named_draft(model, source) for source in named]
    if model.format != "gguf":
        return []
    found = [Draft(MTP, f"{model.name}'s own head")] if model.has_mtp_head else []
    for path in dict.fromkeys(discovery.gguf_files_near(model.path)):
        with suppress(InputError, OSError):  # One damaged file hides no other.
            if _is_promising(model, Model.header_of(path, arrays=False)):
                found.append(_draft(model, path))
    found.sort(key=lambda draft: (not draft.is_head, draft.size_bytes))
    # Several programs may each hold a copy of one file.
    distinct: dict[tuple[str, int], Draft] = {}
    for draft in given + found:
        distinct.setdefault((draft.name, draft.size_bytes), draft)
    return list(distinct.values())


def missing_head(model: Model) -> str | None:
    """Which file to get, if the model's family has a head and the model itself holds none."""
    heads = _PUBLISHED_HEADS.get(model.architecture)
    if not heads and model.shape("nextn_predict_layers"):
        heads = "an MTP head, which this file lacks: get its mtp-*.gguf"
    if not heads or model.has_mtp_head:
        return None
    return f"The family of {model.name} has {heads}. Put it in the model's folder."


def named_draft(model: Model, source: store.PathLike) -> Draft:
    if model.format != "gguf":
        raise InputError(f"Draft models run in llama-server, which does not read {model.name}.")
    if not os.path.isfile(path := store.user_path(source)):  # noqa: PTH113 - long names raise
        if not (installed := discovery.find_by_name(os.fspath(source))):
            raise InputError(f"There is no draft model {os.fspath(source)!r:.200}. Give its GGUF.")
        path = installed[-1]
    return _draft(model, path)


def _is_promising(model: Model, other: Model) -> bool:
    if other.head_kind:
        return True
    shape = ("block_count", "embedding_length")
    is_the_same = all(other.shape(key) == model.shape(key) for key in shape)  # in fewer bits
    return not is_the_same and other.size_bytes <= _LARGEST_SHARE * model.size_bytes


def _draft(model: Model, path: Path) -> Draft:
    """Raises InputError if the file cannot draft for the model."""
    name, other = discovery.name_of(path), Model.header_of(path)
    if not other.head_kind:
        other.require_runnable()
    if not _same_vocabulary(model, other):
        raise InputError(
            f"{name} has another vocabulary than {model.name}, so cannot draft for it."
        )
    # An EAGLE head and Gemma's are narrower than their model, and say how wide that is.
    keys = ("target_hidden_size", "embedding_length_out", "embedding_length")
    width = next(filter(None, map(other.shape, keys)), 0)
    if other.head_kind and width != model.shape("embedding_length"):
        raise InputError(f"{name} is the head of a model of another size than {model.name}.")
    return Draft(other.head_kind or DRAFT_MODEL, name, other.path, other.size_bytes)


def _same_vocabulary(model: Model, other: Model) -> bool:
    def field(one: Model, key: str) -> object:
        return one.metadata.get(f"tokenizer.ggml.{key}")

    ours, theirs = field(model, "tokens"), field(other, "tokens")
    if not (isinstance(ours, list) and isinstance(theirs, list)):
        return False
    shared = slice(_FIRST_COMPARED, min(len(ours), len(theirs)))
    return (
        field(model, "model") == field(other, "model")
        and abs(len(ours) - len(theirs)) <= _VOCABULARY_SLACK
        and ours[shared] == theirs[shared]
    )
