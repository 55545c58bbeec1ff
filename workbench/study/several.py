"""One measurement over several corpora and tokenizers, under the names that the user gives."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.progress import progress
from workbench.corpora.corpora import Corpus, corpus
from workbench.results.dependencies import UNPINNED, is_unpinned
from workbench.text.tokenizers import tokenizer as open_tokenizer


def each_of(
    measure: Callable[[Corpus, Corpus | None], pl.DataFrame],
    corpora: Any,
    texts: Any,
    tokenizers: Any,
) -> pl.DataFrame:
    """`measure(corpus, text)` for every corpus under every tokenizer, with names and hashes.

    All are opened first, so that a mistake in the last does not wait for the others' measurements.
    """
    chosen: dict[Any, Any] = {None: None}
    if tokenizers is not None:
        chosen = {name: open_tokenizer(one) for name, one in _named(tokenizers, "tokenizers")}
    sources = _named(corpora, "corpora") if isinstance(corpora, Mapping) else [(None, corpora)]
    if isinstance(texts, Mapping) and set(texts) != {name for name, _ in sources}:
        raise InputError("Give one text for all, or a text under each name of the corpora.")
    pairs = []
    for name, source in sources:
        text = texts[name] if isinstance(texts, Mapping) else texts
        first = corpus(source, tokenizer=next(iter(chosen.values())))
        if is_unpinned(first.name):
            warnings.warn(f"The corpus {UNPINNED}.", WorkbenchWarning, stacklevel=3)
        for label, tokenizer in chosen.items():
            opened = corpus(first, tokenizer=tokenizer)
            if label and opened.tokenizer and not _has_text(opened):
                raise InputError(f"{name or first.name} holds ids, which no tokenizer can redo.")
            held_out = None if text is None else corpus(text, tokenizer=opened.tokenizer)
            pairs.append((name, label, opened, held_out))

    frames = []
    with progress("Comparing", len(pairs)) as bar:
        for name, label, opened, held_out in pairs:
            made_by = opened.tokenizer
            labels = {
                "corpus": name or opened.name,
                "tokenizer": label or (made_by and made_by.name),
                "corpus_hash": opened.content_hash,
                "tokenizer_hash": made_by and made_by.fingerprint,
                "text_hash": held_out and held_out.content_hash,
            }
            columns = (pl.lit(value, pl.String).alias(key) for key, value in labels.items())
            frames.append(measure(opened, held_out).with_columns(columns))
            bar.advance()
    return pl.concat(frames)


def _has_text(opened: Corpus) -> bool:
    return opened._holds == "text"


def _named(given: Any, what: str) -> list[tuple[Any, Any]]:
    if not (isinstance(given, Mapping) and given and all(isinstance(n, str) and n for n in given)):
        raise InputError(f'Give the {what} by name, as in {{"one": ..., "another": ...}}.')
    return list(given.items())
