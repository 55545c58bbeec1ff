"""The n-grams of a corpus themselves, as text."""

import functools
import operator
from collections.abc import Iterator

import numpy as np
import polars as pl

from workbench.core.checks import TokenArray, whole_number
from workbench.core.progress import progress
from workbench.corpora.corpus import Corpus, CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.drafting.caches.records import MAX_NGRAM
from workbench.text.tokenizers import Tokenizer

_ROWS_AT_A_TIME = 500_000


def ngrams(corpus: CorpusSource = "stdlib", n: int = 3) -> pl.DataFrame:
    """Each `context` of `n` tokens with each `follower` and its `count`, the commonest first.

    Both are the text as it stands, spaces and all. A piece of a split character is written as in
    `\\xe2`, and a corpus with no tokenizer gives its ids.
    """
    n = whole_number("n", n, 1, MAX_NGRAM)
    source = open_corpus(corpus)
    counted = [windows(np.empty(0, np.int32), n + 1).with_columns(count=pl.lit(0, pl.Int64))]
    key = counted[0].columns[:-1]
    counted += [block.group_by(key).len("count") for block in blocks_of_windows(source, n + 1)]
    counts = pl.concat(counted, how="vertical_relaxed").group_by(key).sum()
    counts = counts.sort(-pl.col("count"), *key)
    spelt = [pl.DataFrame(schema={"context": pl.String, "follower": pl.String})]
    with progress("Spelling out", len(counts), "n-gram") as bar:
        for rows in counts.iter_slices(_ROWS_AT_A_TIME):
            parts = {"context": rows[key[:-1]], "follower": rows[key[-1:]]}
            spelt.append(pl.DataFrame({k: _text(v, source.tokenizer) for k, v in parts.items()}))
            bar.advance(len(rows))
    return pl.concat(spelt).with_columns(counts["count"])


def _text(tokens: pl.DataFrame, tokenizer: Tokenizer | None) -> pl.Series:
    if tokenizer is None:
        return tokens.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    spellings = {int(id): tokenizer.token_bytes(int(id)) for id in np.unique(tokens.to_numpy())}
    pieces = (column.replace_strict(spellings, return_dtype=pl.Binary) for column in tokens)
    # Joined first, since a character may lie across tokens.
    joined = functools.reduce(operator.add, pieces)
    return pl.Series([text.decode("utf-8", "backslashreplace") for text in joined])


def windows(tokens: TokenArray, length: int) -> pl.DataFrame:
    """Every run of `length` tokens, as the columns `token0`, `token1` and so on."""
    rows = max(len(tokens) - length + 1, 0)
    return pl.DataFrame({f"token{at}": tokens[at : at + rows] for at in range(length)})


def blocks_of_windows(source: Corpus, length: int) -> Iterator[pl.DataFrame]:
    """The same for a corpus, a block at a time, so that it need not fit in memory."""
    carried = np.empty(0, np.int32)
    for block in source.token_blocks():
        tokens = np.concatenate([carried, block])
        yield windows(tokens, length)
        carried = tokens[1 - length :]
