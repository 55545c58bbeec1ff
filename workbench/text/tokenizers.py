"""Finds and loads the tokenizer that a user names."""

import functools
import hashlib
import json
import os
import warnings
from pathlib import Path
from typing import Any, Protocol

from workbench.core import store
from workbench.core.errors import InputError, WorkbenchError, WorkbenchWarning
from workbench.text import hub, stand_in
from workbench.text.gguf_metadata import is_gguf
from workbench.text.tokenizer_gguf import gguf_tokenizer
from workbench.text.tokenizer_json import compile_encoder, vocabulary_of
from workbench.text.vocabulary import Tokenizer

DEFAULT_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
STAND_IN_NAME = "stand-in BPE (trained here; no model uses it)"


class _HasTokenizer(Protocol):
    @property
    def tokenizer(self) -> Tokenizer: ...


TokenizerSource = Tokenizer | _HasTokenizer | store.PathLike | None

_LARGEST_JSON = 256 << 20


def tokenizer(source: TokenizerSource = None) -> Tokenizer:
    """The tokenizer of a hub name, a `tokenizer.json` or its folder, a GGUF file or a model.

    With no `source` it is the default model's. If that cannot be downloaded, a small BPE is
    trained in its place, with a warning and with `is_stand_in` set.
    """
    named: Any = getattr(source, "tokenizer", source)
    if isinstance(named, Tokenizer):
        return named
    if named is None:
        return _default(store.cache_dir())
    path = store.user_path(named)
    with store.reading(path):
        if path.is_dir() and (path / "tokenizer.json").exists():
            path /= "tokenizer.json"
        if path.is_file():
            in_folder = path.name == "tokenizer.json"
            name = f"{path.parent.name}/{path.name}" if in_folder else store.without_key(path.name)
            return _load(path, name)
    if isinstance(named, str) and (wanted := _on_hub(named)):
        return _load(hub.download(*wanted), named)
    raise InputError(
        f"There is no tokenizer at {os.fspath(named)}. "
        "Give a tokenizer.json, a GGUF file, or a hub name such as owner/repository."
    )


def _on_hub(name: str) -> tuple[str, str] | None:
    """The repository and file that `name` means, unless it looks like a mistyped path."""
    parts = name.split("/")
    if not name.endswith((".gguf", ".json")):
        is_name = hub.is_repository_name(name) and not Path(name).exists()
        return (name, "tokenizer.json") if is_name else None
    repository = "/".join(parts[:2])
    if len(parts) > 2 and hub.is_repository_name(repository) and not Path(parts[0]).is_dir():
        return repository, "/".join(parts[2:])
    return None


@functools.lru_cache(maxsize=1)
def _default(_cache_folder: Path) -> Tokenizer:
    """Settled once, so that a network that comes back does not change ids within a notebook."""
    try:
        path = hub.download(DEFAULT_TOKENIZER, "tokenizer.json")
    except WorkbenchError as error:
        return _stand_in(error)
    return _load(path, DEFAULT_TOKENIZER)


def _stand_in(cause: WorkbenchError) -> Tokenizer:
    text = stand_in.training_text()
    trained = store.stored(
        "stand-ins",
        store.key_of(text, stand_in.VOCAB_SIZE),
        ".json",
        lambda path: path.write_text(json.dumps(stand_in.train(text))),
    )
    warnings.warn(
        f"{cause} A small BPE trained here stands in, so token counts match no model's.",
        WorkbenchWarning,
        stacklevel=4,
    )
    return _json_tokenizer(trained, STAND_IN_NAME, is_stand_in=True)


def _load(path: Path, name: str) -> Tokenizer:
    return _load_unless_known(path, name, tuple(store.file_state(path)))


@functools.lru_cache(maxsize=4)
def _load_unless_known(path: Path, name: str, _state: tuple[int, ...]) -> Tokenizer:
    return gguf_tokenizer(path, name) if is_gguf(path) else _json_tokenizer(path, name)


def _json_tokenizer(path: Path, name: str, is_stand_in: bool = False) -> Tokenizer:
    try:
        if path.stat().st_size > _LARGEST_JSON:
            raise ValueError(f"it is too large, over {_LARGEST_JSON >> 20} MiB")
        content = path.read_bytes()
        description = json.loads(content)
        vocabulary = vocabulary_of(description)
        return Tokenizer(
            name,
            vocabulary,
            lambda: compile_encoder(str(path), description, vocabulary),
            path=path,
            key=hashlib.sha256(content).hexdigest(),
            is_stand_in=is_stand_in,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is neither a GGUF file nor a whole tokenizer.json ({cause}). Give either."
        ) from error
