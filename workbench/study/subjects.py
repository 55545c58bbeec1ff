"""What a measurement is made on: one corpus, or several by name under several tokenizers."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from workbench.core.errors import InputError, WorkbenchWarning
from workbench.corpora.corpus import Corpus, CorpusSource, corpus
from workbench.results.dependencies import UNPINNED, is_unpinned
from workbench.text.tokenizers import TokenizerSource, tokenizer

Corpora = CorpusSource | Mapping[str, CorpusSource]
Tokenizers = Mapping[str, TokenizerSource]


@dataclass(frozen=True)
class Subject:
    """A corpus and perhaps a held-out text, in the ids of one tokenizer."""

    corpus: Corpus
    text: Corpus | None
    # Where several are compared, each row holds their names and hashes, for saved results.
    labels: dict[str, str | None]

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            pl.lit(label, pl.String).alias(column) for column, label in self.labels.items()
        )


def subjects(corpora: Any, texts: Corpora | None, tokenizers: Tokenizers | None) -> list[Subject]:
    """Opens them all, so that a mistake in the last does not wait for the others' measurements."""
    sources: dict[Any, Any] = {None: corpora}
    if isinstance(corpora, Mapping):
        sources = _named(corpora, "corpora")
    chosen: dict[Any, Any] = {None: None}
    if tokenizers is not None:
        chosen = {name: tokenizer(one) for name, one in _named(tokenizers, "tokenizers").items()}
    if isinstance(texts, Mapping) and set(texts) != set(sources):
        raise InputError("Give one text for all, or a text under each name of the corpora.")
    compared = isinstance(corpora, Mapping) or tokenizers is not None
    found = []
    for name, source in sources.items():
        for label, made_by in chosen.items():
            opened = corpus(source, tokenizer=made_by)
            if label and not opened.holds_text:
                raise InputError(f"{name or opened.name} holds ids, which no tokenizer can redo.")
            text = texts[name] if isinstance(texts, Mapping) else texts
            held_out = None if text is None else corpus(text, tokenizer=opened.tokenizer)
            labels = _labels(opened, held_out, name, label) if compared else {}
            found.append(Subject(opened, held_out, labels))
    if compared and any(is_unpinned(subject.corpus.name) for subject in found):
        warnings.warn(f"The corpus {UNPINNED}.", WorkbenchWarning, stacklevel=3)
    return found


def _labels(
    opened: Corpus, text: Corpus | None, name: str | None, tokenizer_name: str | None
) -> dict[str, str | None]:
    made_by = opened.tokenizer
    return {
        "corpus": name or opened.name,
        "tokenizer": tokenizer_name or (made_by.name if made_by else None),
        "corpus_hash": opened.content_hash,
        "tokenizer_hash": made_by.fingerprint if made_by else None,
        "text_hash": text.content_hash if text else None,
    }


def _named(given: Any, what: str) -> dict[Any, Any]:
    if not (isinstance(given, Mapping) and given and all(isinstance(n, str) and n for n in given)):
        raise InputError(f'Give the {what} by name, as in {{"one": ..., "another": ...}}.')
    return dict(given)
