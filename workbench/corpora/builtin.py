"""The corpora that have names: Python's own library, and WikiText-103."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workbench.corpora.sources import Document, File, Joined, Options, Source, gathered
from workbench.text import hub
from workbench.text.rows import parquet_rows
from workbench.text.stdlib import stdlib_files

BUILT_IN = ("stdlib", "wikitext-103", "wikitext-103-test")

WIKITEXT_REPOSITORY = "Salesforce/wikitext"
WIKITEXT_REVISION = "b08601e04326c79dfdd32d625aee71d232d685c3"
WIKITEXT_FILES = {
    "train": ("train-00000-of-00002.parquet", "train-00001-of-00002.parquet"),
    "test": ("test-00000-of-00001.parquet",),
}


def built_in(name: str) -> tuple[Source, tuple[Source, Source] | None]:
    """The whole text, and its own static and replay parts if it has them."""
    if name == "stdlib":
        return Joined(stdlib_parts()), stdlib_parts()
    test = WikiText.download("test")
    if name == "wikitext-103-test":
        return test, None
    train = WikiText.download("train")
    return train, (train, test)


@functools.cache
def stdlib_parts() -> tuple[Joined, Joined]:
    def joined(paths: list[Path]) -> Joined:
        return Joined(tuple(Document(File.at(path), Options(encoding="utf-8")) for path in paths))

    static, replay = stdlib_files()
    return joined(static), joined(replay)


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
            rows = parquet_rows(shard.path)
            # The hub's copy has an empty row where the original has a line of one space.
            yield from map(str.encode, gathered(row["text"] or " \n" for _, row in rows))

    def files(self) -> list[File]:
        return list(self.shards)

    def recipe(self) -> object:
        return "wikitext"
