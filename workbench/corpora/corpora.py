"""Opens the corpus that a user names."""

import os
from pathlib import Path

from workbench.core import storage, store
from workbench.core.checks import Tokens, as_token_ids
from workbench.core.errors import InputError
from workbench.corpora import builtin, sources
from workbench.corpora.corpus_base import Corpus
from workbench.corpora.id_corpus import IdCorpus
from workbench.corpora.sources import Options, Reading
from workbench.corpora.text_corpus import TextCorpus
from workbench.text import tokenizers
from workbench.text.tokenizers import TokenizerSource

__all__ = ["BUILT_IN", "Corpus", "CorpusSource", "corpus"]

BUILT_IN = ("stdlib", "wikitext-103", "wikitext-103-test")

CorpusSource = Corpus | store.PathLike | Tokens


def corpus(
    source: CorpusSource = "stdlib",
    *,
    tokenizer: TokenizerSource = None,
    column: str | None = None,
    encoding: str | None = None,
    reading: Reading = "text",
) -> Corpus:
    """A built-in corpus, a file, a folder, or token ids in a `.npy` file or an array.

    `column` picks the text in Parquet and JSON Lines. `encoding` is needed only for one that is
    not Unicode or Windows-1252. `reading` is "text" (the same result however the text was saved),
    "exact" (bytes as they are, like llama.cpp's `-bf FILE --no-escape`) or "llama" (like its `-f`).
    """
    options = Options(column, encoding, reading)
    if isinstance(source, Corpus):
        if options != Options():
            raise InputError(f"{source.name} is already open; give reading options with its path.")
        return source if tokenizer is None else source.using(tokenizers.tokenizer(tokenizer))
    if not isinstance(source, str | os.PathLike):
        return _of_ids(IdCorpus("token ids", as_token_ids(source).copy()), tokenizer)
    if source in BUILT_IN:
        return _built_in(str(source), tokenizer, reading)
    path = store.user_path(source)
    with store.reading(path):
        if path.is_file() and _is_npy(path):
            return _of_ids(IdCorpus.from_npy(path), tokenizer)
        text, skipped = _open(path, os.fspath(source), options)
    if not any(block.strip() for block in text.blocks()):
        raise InputError(f"The corpus {path} is empty. Give a file or folder that holds text.")
    name = path.resolve().name.encode(errors="replace").decode()
    origin = storage.Origin.of(path, [(file.size, file.modified_ns) for file in text.files()])
    chosen = tokenizers.tokenizer(tokenizer)
    return TextCorpus(name, text, chosen, reading, skipped=skipped, origin=origin)


def _open(path: Path, typed: str, options: Options) -> tuple[sources.TextSource, dict[str, int]]:
    if path.is_dir():
        return sources.open_folder(path, options)
    if path.is_file():
        return sources.open_file(path, options), {}
    if path.exists():
        raise InputError(f"{typed} is a pipe or a device. Save its text to a file and give that.")
    raise InputError(
        f"There is no corpus {typed:.300}. Give a file, a folder, or one of {', '.join(BUILT_IN)}."
    )


def _built_in(name: str, tokenizer: TokenizerSource, reading: Reading) -> Corpus:
    chosen = tokenizers.tokenizer(tokenizer)
    if name == "stdlib":
        static, replay = builtin.stdlib_parts()
        whole = sources.Joined((static, replay))
        return TextCorpus(name, whole, chosen, reading, parts=(static, replay))
    test = builtin.WikiText.download("test")
    if name == "wikitext-103-test":
        return TextCorpus(name, test, chosen, reading)
    train = builtin.WikiText.download("train")
    return TextCorpus(name, train, chosen, reading, parts=(train, test))


def _of_ids(ids: IdCorpus, tokenizer: TokenizerSource) -> Corpus:
    return ids if tokenizer is None else ids.using(tokenizers.tokenizer(tokenizer))


def _is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"\x93NUMPY" or path.suffix == ".npy"
