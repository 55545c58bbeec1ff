"""Finds the GGUF and MLX models that other programs keep here, from their files alone."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models.model import Model, is_ollamas, read_json, safetensors_in, shard_names

HUB_CACHE = "hub cache"
_HEAD_NAMES = "mtp|dflash|dspark|eagle3"
_NO_MODEL = f"mmproj|imatrix|({_HEAD_NAMES})-"
_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"


def find_models() -> pl.DataFrame:
    """What Ollama, LM Studio, llama.cpp, the hub cache and the workbench hold, smallest first.

    Columns: `name`, `held_by`, `architecture`, `quantisation`, `size_gb`, `path`. `wb.model` takes
    a name or a path. An MLX folder's quantisation starts with "MLX". What cannot generate alone,
    cannot be read, or can be read only by Ollama is left out.
    """
    rows: dict[Path, tuple[object, ...]] = {}
    for name, held_by, path in _installed():
        with suppress(InputError, OSError):
            if columns := _columns(path, name):
                rows.setdefault(path.resolve(), (name, held_by, *columns, str(path)))
    names = ["name", "held_by", "architecture", "quantisation", "size_gb", "path"]
    schema = {name: pl.Float64 if name == "size_gb" else pl.String for name in names}
    return pl.DataFrame(list(rows.values()), schema=schema, orient="row").sort("size_gb", "name")


def _columns(path: Path, name: str) -> tuple[str, str, float] | None:
    if path.is_dir():
        model = Model.from_folder(path, name)
        if model.head_kind or "bert" in model.architecture:
            return None
    else:
        model = Model.from_gguf(path, name, arrays=False)
    return model.architecture, model.quantisation, model.size_bytes / 1e9


def find_by_name(name: str) -> tuple[str, str, Path] | None:
    """Its full name, the program that holds it, and its file or folder."""
    wanted = (name.lower(), f"{name.lower()}:latest")
    return next((found for found in _installed() if found[0].lower() in wanted), None)


def gguf_files_near(path: Path) -> list[Path]:
    """Those in its folder, any heads in the folder above or below, and all that are installed."""
    folder = path.absolute().parent
    # A repository may keep each quantisation, or its heads, in a folder of their own.
    around = [*folder.parent.glob("*.gguf"), *folder.glob("[Mm][Tt][Pp]/*.gguf")]
    heads = [file for file in around if re.search(_HEAD_NAMES, file.name, re.IGNORECASE)]
    near = [*sorted(folder.glob("*.gguf")), *sorted(heads)]
    firsts = [file for file in near if file.name == shard_names(file.name)[0]]
    return [file for file in [*firsts, *(found[-1] for found in _installed())] if file.is_file()]


def fetched_by_server(name: str, file: str | None, variables: Mapping[str, str]) -> Path:
    """The file that llama-server keeps for `-hf owner/repo:quantisation`, by its own rule."""
    repo, _, tag = name.partition(":")
    caches = (variables.get(one) for one in ("LLAMA_CACHE", "HF_HUB_CACHE"))
    folder = Path(next(filter(None, caches), _hub_folder()), f"models--{repo.replace('/', '--')}")
    refs = sorted(folder.glob("refs/*"), key=lambda ref: ref.name != "main")
    snapshots = [folder / "snapshots" / ref.read_text().strip() for ref in refs if ref.is_file()]
    for snapshot in snapshots[:1]:
        files = {path.relative_to(snapshot).as_posix(): path for path in _gguf_files(snapshot)}
        models = [one for one in files if not re.search(_NO_MODEL, Path(one).name)]
        tags = [re.escape(tag)] if tag else ["Q4_K_M", "Q8_0", ".*"]
        tagged = [
            one for tag in tags for one in models if re.search(rf"(?i)(^|[-./]){tag}[.-]", one)
        ]
        for wanted in [file] if file else tagged:
            if wanted in files:
                return files[wanted]
    raise InputError(
        f"{name} is not in llama-server's cache on this machine. Run your command once, so that "
        "it is fetched, or name the file with -m."
    )


def name_of(path: Path) -> str:
    """A name for results and figures, which tells nothing of where the file is."""
    if path.parent.name == "snapshots":  # of the hub cache
        return _printable(path.parent.parent.name.split("--")[-1])
    if is_ollamas(path):
        for name, blob in _ollama():
            if blob == path:
                return name
    stem = re.sub(r"(-\d{5}-of-\d{5})?\.gguf$", "", path.name, flags=re.IGNORECASE)
    return _printable(store.without_key(stem))


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _installed() -> Iterator[tuple[str, str, Path]]:
    """The name, holder and path of everything that looks like a model."""
    for name, blob in _ollama():
        yield name, "Ollama", blob
    for folder in _lm_studio_folders():
        # It lays its files out as owner/repo/file.gguf, so that name finds the local copy.
        for_mlx = filter(_holds_safetensors, sorted(folder.glob("*/*/")))
        for path in [*_gguf_files(folder), *for_mlx]:
            yield path.relative_to(folder).as_posix(), "LM Studio", path
    # Recent builds of llama.cpp lay their own folder out as the hub's client does.
    caches = _hub_folder(), _llama_cpp_folder()
    for snapshot in sorted(one for cache in caches for one in cache.glob("models--*/snapshots/*")):
        repo = snapshot.parent.parent.name.removeprefix("models--").replace("--", "/")
        for path in _gguf_files(snapshot):
            yield f"{repo}/{path.relative_to(snapshot).as_posix()}", HUB_CACHE, path
        if "mlx" in repo.lower() and _holds_safetensors(snapshot):
            yield repo, HUB_CACHE, snapshot
    for path in _gguf_files(_llama_cpp_folder()):
        yield name_of(path), "llama.cpp", path
    for kind in ("models", "downloads"):
        for path in _gguf_files(store.cache_dir() / kind):
            yield name_of(path), "workbench", path


def _holds_safetensors(folder: Path) -> bool:
    return _printable(str(folder)) == str(folder) and bool(safetensors_in(folder))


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
    """Another program's damaged file hides only its own models."""
    try:
        return read_json(path)
    except (InputError, OSError):
        return {}


def _ollama() -> Iterator[tuple[str, Path]]:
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
                    yield name, blob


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
