"""The corpora that have names: Python's own library, and WikiText-103."""

import functools
import hashlib
import os
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workbench.core.errors import UnavailableError
from workbench.corpora.sources import Document, File, Joined, Options, gathered
from workbench.text import hub, tables

STDLIB_REPLAY_BYTES = 1_000_000

WIKITEXT_REPOSITORY = "Salesforce/wikitext"
WIKITEXT_REVISION = "b08601e04326c79dfdd32d625aee71d232d685c3"
WIKITEXT_FILES = {
    "train": ("train-00000-of-00002.parquet", "train-00001-of-00002.parquet"),
    "test": ("test-00000-of-00001.parquet",),
}

# What is installed only on some systems, and what is generated rather than written.
_NOT_STDLIB = re.compile(
    r"(site|dist)-packages|tests?|idle_test|idlelib|tkinter|turtledemo|lib2to3|ensurepip|distutils"
    r"|encodings|pydoc_data|__pycache__|config-.*|_sysconfig.*|sitecustomize\.py"
)
# So that no single module dominates the replay.
_LARGEST_REPLAYED_FILE = 64_000


@functools.cache
def stdlib_parts() -> tuple[Joined, Joined]:
    """The static and the replay files. They are shuffled, so that a prefix is a fair sample."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _NOT_STDLIB.fullmatch(name)]
        wanted = (n for n in names if n.endswith(".py") and not _NOT_STDLIB.fullmatch(n))
        paths += [Path(folder, name) for name in wanted]
    paths.sort(key=lambda path: hashlib.sha256(os.fsencode(path.relative_to(root))).digest())
    static: list[Document] = []
    replay: list[Document] = []
    room = STDLIB_REPLAY_BYTES
    for file in map(File.at, filter(Path.is_file, paths)):
        held_out = file.size <= min(room, _LARGEST_REPLAYED_FILE)
        room -= file.size * held_out
        (replay if held_out else static).append(Document(file, Options(encoding="utf-8")))
    if not static:
        raise UnavailableError(f"{root} lacks Python's library source. Name another corpus.")
    return Joined(tuple(static)), Joined(tuple(replay))


@dataclass(frozen=True)
class WikiText:
    shards: tuple[File, ...]

    @classmethod
    def download(cls, split: str) -> "WikiText":
        paths = (
            hub.download(
                WIKITEXT_REPOSITORY,
                f"wikitext-103-raw-v1/{name}",
                revision=WIKITEXT_REVISION,
                repo_type="dataset",
            )
            for name in WIKITEXT_FILES[split]
        )
        return cls(tuple(map(File.at, paths)))

    def blocks(self) -> Iterator[bytes]:
        for shard in self.shards:
            rows = tables.parquet_rows(shard.path, "text")
            # The hub's copy has an empty row where the original has a line of one space.
            yield from map(str.encode, gathered(row["text"] or " \n" for _, row in rows))

    def files(self) -> list[File]:
        return list(self.shards)

    def recipe(self) -> object:
        return "wikitext"
