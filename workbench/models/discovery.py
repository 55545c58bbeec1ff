"""Finds the GGUF and MLX models that other programs keep here, from their files alone."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models.mlx.folder import MlxModel, weight_files
from workbench.models.model import shard_names, why_it_cannot_generate
from workbench.text.gguf_metadata import read_metadata, read_tensors

if TYPE_CHECKING:
    import polars as pl

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_DRAFT_HEAD = re.compile(r"eagle3|dflash|.*[-_]assistant")
NOT_OLLAMAS = (
    "Ollama keeps some models in a form that only it reads. Get the same model as a GGUF from "
    "huggingface.co, and give it as owner/repo/file.gguf."
)


@dataclass(frozen=True)
class Installed:
    name: str
    held_by: str
    path: Path


def find_models() -> "pl.DataFrame":
    """What Ollama, LM Studio, llama.cpp, the hub cache and the workbench hold, smallest first.

    Columns: `name`, `held_by`, `architecture`, `quantisation`, `size_gb`, `path`. `wb.model` takes
    a name or a path. An MLX folder's quantisation starts with "MLX". What cannot generate alone,
    cannot be read, or can be read only by Ollama is left out.
    """
    import polars as pl

    rows, seen = [], set()
    for found in _installed():
        try:
            described = (_mlx_columns if found.path.is_dir() else _gguf_columns)(found.path)
        except (InputError, OSError):
            continue
        if described and (real := found.path.resolve()) not in seen:
            seen.add(real)
            rows.append([found.name, found.held_by, *described, str(found.path)])
    columns = ["name", "held_by", "architecture", "quantisation", "size_gb", "path"]
    schema = {name: pl.Float64 if name == "size_gb" else pl.String for name in columns}
    return pl.DataFrame(rows, schema=schema, orient="row").sort("size_gb", "name")


def _gguf_columns(path: Path) -> tuple[str, str, float] | None:
    metadata, parts = read_metadata(path, arrays=False), shard_names(path.name)
    empty = len(parts) == 1 and not read_tensors(path)
    if empty or why_it_cannot_generate(metadata) or why_unusable(path, metadata):
        return None
    size = sum(path.with_name(part).stat().st_size for part in parts)
    return str(metadata["general.architecture"]), quantisation_of(metadata), size / 1e9


def _mlx_columns(folder: Path) -> tuple[str, str, float] | None:
    model = MlxModel(folder, folder.name)
    architecture, packing = str(model.metadata["model_type"]), model.metadata.get("quantization")
    if _DRAFT_HEAD.fullmatch(architecture) or "bert" in architecture:
        return None
    bits = f" {packing.get('bits')}-bit" if isinstance(packing, dict) else ""
    return architecture, f"MLX{bits}", model.size_bytes / 1e9


def is_ollamas(path: Path) -> bool:
    return path.name.startswith("sha256-")


def why_unusable(path: Path, metadata: dict[str, Any]) -> str | None:
    """For a GGUF that looks like a language model, and that llama.cpp would still refuse."""
    architecture = str(metadata.get("general.architecture"))
    if _DRAFT_HEAD.fullmatch(architecture):
        return "a draft head, which runs only beside its model. Pick that model."
    # llama.cpp spells it gpt-oss, and keeps a model's vision layers in a file of their own.
    if architecture == "gptoss" or (
        is_ollamas(path) and f"{architecture}.vision.block_count" in metadata
    ):
        return f"not a GGUF that llama.cpp can load. {NOT_OLLAMAS}"
    return None


def quantisation_of(metadata: dict[str, Any]) -> str:
    from gguf import LlamaFileType

    try:
        return LlamaFileType(metadata["general.file_type"]).name.split("_", 1)[-1]
    except (KeyError, ValueError):
        return "unknown"


def find_by_name(name: str) -> Installed | None:
    wanted = (name.lower(), f"{name.lower()}:latest")
    return next((found for found in _installed() if found.name.lower() in wanted), None)


def name_of(path: Path) -> str:
    """A name for results and figures, which tells nothing of where the file is."""
    if path.parent.name == "snapshots":  # of the hub cache
        return _printable(path.parent.parent.name.split("--")[-1])
    if is_ollamas(path):
        for found in _ollama():
            if found.path == path:
                return found.name
    stem = re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", path.name, flags=re.IGNORECASE)
    return _printable(store.without_key(stem))


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _installed() -> Iterator[Installed]:
    yield from _ollama()
    for folder in _lm_studio_folders():
        # It lays its files out as owner/repo/file.gguf, so that name finds the local copy.
        for path in _gguf_files(folder):
            yield Installed(path.relative_to(folder).as_posix(), "LM Studio", path)
        for path in filter(_holds_safetensors, sorted(folder.glob("*/*/"))):
            yield Installed(path.relative_to(folder).as_posix(), "LM Studio", path)
    for path in _gguf_files(_llama_cpp_folder()):
        yield Installed(name_of(path), "llama.cpp", path)
    for snapshot in sorted(_hub_folder().glob("models--*/snapshots/*")):
        repo = snapshot.parent.parent.name.removeprefix("models--").replace("--", "/")
        for path in _gguf_files(snapshot):
            yield Installed(f"{repo}/{path.relative_to(snapshot).as_posix()}", "hub cache", path)
        if "mlx" in repo.lower() and _holds_safetensors(snapshot):
            yield Installed(repo, "hub cache", snapshot)
    for kind in ("models", "downloads"):
        for path in _gguf_files(store.cache_dir() / kind):
            yield Installed(name_of(path), "workbench", path)


def _holds_safetensors(folder: Path) -> bool:
    return _printable(str(folder)) == str(folder) and bool(weight_files(folder))


def _gguf_files(folder: Path) -> Iterator[Path]:
    """Whole files and first parts. Links to folders are followed, to a limited depth."""
    for parent, children, names in os.walk(folder, followlinks=True):
        deep = len(Path(parent).relative_to(folder).parts) >= 4
        children[:] = [] if deep else sorted(name for name in children if name[0] != ".")
        for name in sorted(names):
            path = Path(parent, name)
            first = name.lower().endswith(".gguf") and name == shard_names(name)[0]
            if first and _printable(str(path)) == str(path) and os.path.isfile(path):  # noqa: PTH113
                yield path


def _from_environment(variable: str, default: Path) -> Path:
    return store.user_path(os.environ.get(variable) or default)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _ollama() -> Iterator[Installed]:
    roots = [_from_environment("OLLAMA_MODELS", Path.home() / ".ollama/models")]
    if sys.platform == "linux" and not os.environ.get("OLLAMA_MODELS"):
        roots.append(Path("/usr/share/ollama/.ollama/models"))  # its system service's
    for root in filter(lambda root: os.access(root, os.R_OK | os.X_OK), roots):
        # The newer layout first, as a name in both means what that one says.
        for layout in ("manifests-v2", "manifests"):
            for manifest in sorted(root.glob(f"{layout}/*/*/*/*")):
                registry, owner, model, tag = manifest.parts[-4:]
                prefix = re.sub(r"^(registry\.ollama\.ai|ollama\.com)/", "", f"{registry}/{owner}/")
                name = f"{prefix.removeprefix('library/')}{model}:{tag}"
                for blob in _ollama_weights(root, manifest):
                    yield Installed(name, "Ollama", blob)


def _ollama_weights(root: Path, manifest: Path) -> Iterator[Path]:
    def blobs(file: Path, key: str, field: str, value: str) -> Iterator[Path]:
        entries = _read_json(file).get(key)
        for entry in entries if isinstance(entries, list) else []:
            if isinstance(entry, dict) and entry.get(field) == value:
                digest = re.fullmatch(r"sha256:([0-9a-f]{64})", str(entry.get("digest")))
                if digest and (blob := root / "blobs" / f"sha256-{digest[1]}").is_file():
                    yield blob

    # A tag may list a manifest for each of Ollama's runners.
    listed = [blobs(manifest, "manifests", "runner", runner) for runner in ("llamacpp", "ggml")]
    for file in [manifest, *listed[0], *listed[1]]:
        yield from blobs(file, "layers", "mediaType", _OLLAMA_WEIGHTS)


def _lm_studio_folders() -> list[Path]:
    homes = [Path.home() / ".lmstudio", Path.home() / ".cache/lm-studio"]
    chosen = [_read_json(home / "settings.json").get("downloadsFolder") for home in homes]
    moved = [Path(folder) for folder in chosen if isinstance(folder, str) and folder]
    return [*moved, *(home / "models" for home in homes)]


def _user_caches() -> Path:
    return _from_environment("XDG_CACHE_HOME", Path.home() / ".cache")


def _llama_cpp_folder() -> Path:
    caches = Path.home() / "Library/Caches" if sys.platform == "darwin" else _user_caches()
    return _from_environment("LLAMA_CACHE", caches / "llama.cpp")


def _hub_folder() -> Path:
    home = _from_environment("HF_HOME", _user_caches() / "huggingface")
    return _from_environment("HF_HUB_CACHE", home / "hub")
