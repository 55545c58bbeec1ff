"""The corpora that have names: Python's own library, and WikiText-103."""

import functools
from pathlib import Path

from workbench.corpora.sources import Document, File, Joined, Options, Source
from workbench.text import hub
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
    test = _wikitext("test")
    if name == "wikitext-103-test":
        return test, None
    train = _wikitext("train")
    return train, (train, test)


@functools.cache
def stdlib_parts() -> tuple[Joined, Joined]:
    def joined(paths: list[Path]) -> Joined:
        return Joined(tuple(Document(File.at(path), Options(encoding="utf-8")) for path in paths))

    static, replay = stdlib_files()
    return joined(static), joined(replay)


def _wikitext(split: str) -> Joined:
    names = (f"wikitext-103-raw-v1/{name}" for name in WIKITEXT_FILES[split])
    paths = (
        hub.download(WIKITEXT_REPOSITORY, name, revision=WIKITEXT_REVISION, repo_type="dataset")
        for name in names
    )
    return Joined(tuple(Document(File.at(path), Options(), "wikitext") for path in paths))
