"""Turns what a person calls a model into a GGUF file or an MLX folder on this machine."""

import os
import re
from pathlib import Path

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models import discovery, download
from workbench.models.model import Model, ModelSource, read_json

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Ungated, under Apache 2.0, quantised by its makers, and small enough for a Mac with 8 GB.
SMALL_REAL_MODEL = "Qwen/Qwen2.5-1.5B-Instruct-GGUF/qwen2.5-1.5b-instruct-q4_k_m.gguf"
SMALL_REAL_BYTES = 1_117_320_736

# Raise it when the converter's output changes.
_CONVERTER_VERSION = 1
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_FILE = re.compile(rf"({_HUB_NAME.pattern})/(.+\.gguf)", re.ASCII | re.IGNORECASE)


def gguf_model(source: ModelSource = None) -> Model:
    """The model as a GGUF, fetched and converted if need be."""
    if is_only_for_mlx(source):
        raise InputError(
            f"{_called(source)} is an MLX model, and llama.cpp needs a GGUF. It runs with the mlx "
            'engine: `pip install ".[mlx]"` in the checkout.'
        )
    if isinstance(source, Model):
        return source
    source = DEFAULT_MODEL if source is None else source
    path = store.user_path(source)
    if os.path.isfile(path):  # noqa: PTH113 - Path raises for a name that is too long
        return Model.from_gguf(path, discovery.name_of(path))
    if os.path.isfile(path / "config.json"):  # noqa: PTH113
        return converted(str(path))
    if isinstance(source, str) and (named := _named_gguf(source)):
        return named
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} is a folder with no config.json; name a GGUF file in it.")
    raise InputError(
        f"There is no model {os.fspath(source)!r:.200}. Give a GGUF file, owner/repo/file.gguf, "
        "the hub name of a Llama-architecture model, or an installed one that `wb.find_models()` "
        "lists."
    )


def _named_gguf(name: str) -> Model | None:
    """An installed model, or else one on the hub."""
    if name != DEFAULT_MODEL and (installed := discovery.find_by_name(name)):
        full_name, held_by, path = installed
        if path.is_file():
            return Model.from_gguf(path, full_name)
        # What the hub cache holds of a repository is converted under that name, below.
        if held_by != discovery.HUB_CACHE:
            return converted(str(path))
    if match := _HUB_FILE.fullmatch(name):
        return Model.from_gguf(download.gguf(match[1], match[2]), discovery.name_of(Path(name)))
    if _HUB_NAME.fullmatch(name) and not name.lower().endswith(".gguf"):
        return converted(name)
    return None


def mlx_model(source: ModelSource = None) -> Model:
    """The model as a folder of safetensors, fetched if need be."""
    if is_gguf(source):
        raise InputError(
            f"{_called(source)} is a GGUF, which MLX does not read. Give an MLX folder or a hub "
            "name, or use the engine llama-cpp."
        )
    if isinstance(source, Model):
        return source
    name = os.fspath(source or DEFAULT_MODEL)
    if folder := _local(name):
        return Model.from_folder(folder, discovery.name_of(folder))
    if _HUB_NAME.fullmatch(name):
        return Model.from_folder(download.whole(name), Path(name).name)
    raise InputError(
        f"There is no model {name!r:.200}. Give an MLX folder, a hub name, or an installed one "
        "that `wb.find_models()` lists."
    )


def is_gguf(source: ModelSource) -> bool:
    if isinstance(source, Model):
        return source.format == "gguf"
    if source is None:
        return False
    path = _local(source)
    return path.is_file() if path else os.fspath(source).lower().endswith(".gguf")


def is_only_for_mlx(source: ModelSource) -> bool:
    """A folder that is quantised in MLX's own way cannot be converted for another engine."""
    if isinstance(source, Model):
        return source.format == "mlx"
    if source is None or source == DEFAULT_MODEL:
        return False
    folder, name = _local(source), os.fspath(source)
    # Converters put the word in the name, so other models cost no question to the hub.
    if not folder and "mlx" in name.lower() and _HUB_NAME.fullmatch(name) and not is_gguf(name):
        folder = download.config(name)
    config = read_json(folder / "config.json") if folder else {}
    return isinstance(config.get("quantization"), dict)


def _called(source: ModelSource) -> str:
    return source.name if isinstance(source, Model) else str(source)


def _local(source: store.PathLike) -> Path | None:
    if os.path.exists(path := store.user_path(source)):  # noqa: PTH110
        return path
    installed = discovery.find_by_name(source) if isinstance(source, str) else None
    return installed[-1] if installed else None


def is_demonstration(name: str) -> bool:
    """Whether a model of this name is the default one, in any quantisation."""
    return bool(re.search(r"smollm2?[-:]135m", name, re.IGNORECASE))


def caveat(name: str) -> str:
    """What to say beside a result for the model of this name, if anything."""
    if not is_demonstration(name):
        return ""
    return (
        f"{name} is a demonstration. A model that people use takes longer over each token, so "
        "drafting's share of it is smaller, and checking a draft has another cost."
    )


def converted_name(source: str) -> str:
    return f"{Path(source).name}-Q8_0"


def converted(source: str) -> Model:
    """The stored GGUF of a hub name, or of an absolute path to a folder of the same files."""
    folder = Path(source) if Path(source).is_absolute() else None
    identity: object = source
    if folder:
        kinds = (".json", ".jinja", ".safetensors")
        identity = {f.name: store.file_hash(f) for f in folder.iterdir() if f.suffix in kinds}

    def make(output: Path) -> None:
        from workbench.models.convert import convert

        if folder:
            convert(source, folder, output)
        else:
            fetched = download.settings(source)
            convert(source, fetched, output, lambda: download.weights(source, fetched))

    name = converted_name(source)
    key = store.key_of(identity, "Q8_0", _CONVERTER_VERSION)[:16]
    return Model.from_gguf(store.stored("models", key, f"-{name}.gguf", make), name)
