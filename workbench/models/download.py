"""Fetches a model's files from the hub, all of one revision, into one folder of its cache."""

from pathlib import Path

from workbench.core.errors import InputError
from workbench.models.model import indexed_weights, safetensors_in, shard_names
from workbench.text import hub

_SETTINGS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "generation_config.json",
    "chat_template.jinja",
)


def gguf(repo: str, filename: str) -> Path:
    """The first part of the file. llama.cpp finds any others by their names, beside it."""
    first, *others = shard_names(filename)
    path = hub.download(repo, first)
    snapshot = path.parents[first.count("/")]
    for name in others:
        hub.download(repo, name, revision=snapshot.name)
    return path


def config(repo: str) -> Path:
    """The folder, which so far need hold only config.json."""
    return hub.download(repo, "config.json").parent


def settings(repo: str) -> Path:
    """The folder, with all but the weights."""
    folder = config(repo)
    for name in _SETTINGS:
        _if_it_exists(repo, folder, name)
    return folder


def weights(repo: str, folder: Path) -> None:
    if not _if_it_exists(repo, folder, "model.safetensors"):
        _if_it_exists(repo, folder, "model.safetensors.index.json")
        for shard in indexed_weights(folder):
            hub.download(repo, shard, revision=folder.name)


def whole(repo: str) -> Path:
    """The weights come last, so a folder that has them is whole and needs no network."""
    folder = config(repo)
    tokenizer = folder / "tokenizer.json"
    if not (safetensors_in(folder) and tokenizer.is_file()):
        hub.download(repo, tokenizer.name, revision=folder.name)  # Weights are no use without it.
        weights(repo, settings(repo))
    return folder


def _if_it_exists(repo: str, folder: Path, name: str) -> bool:
    """False if the hub answers that there is no such file. Being offline is still an error."""
    try:
        hub.download(repo, name, revision=folder.name)
    except InputError:
        return False
    return True
