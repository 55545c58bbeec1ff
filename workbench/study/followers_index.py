"""A corpus or cache made ready for browsing, so that each question about it takes milliseconds."""

import os
from dataclasses import dataclass

import polars as pl

from workbench.core.errors import InputError
from workbench.corpora.corpus import CorpusSource
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.study.followers import corpus_or_cache, followers_in_cache
from workbench.text import tokenizers


@dataclass(frozen=True)
class Lookup:
    """What follows the last two `tokens` (`token`, `count`, `share`), the commonest first."""

    tokens: list[int]
    followers: pl.DataFrame

    @property
    def total(self) -> int:
        return int(self.followers["count"].sum())


class FollowerIndex:
    def __init__(
        self, source: CorpusSource | Cache, tokenizer: tokenizers.TokenizerSource = None
    ) -> None:
        opened = corpus_or_cache(source, tokenizer=tokenizer)
        self.source = opened
        self.tokenizer: tokenizers.Tokenizer | None
        if isinstance(opened, Cache):
            self.name, self.tokenizer = opened.path.name, tokenizers.tokenizer(tokenizer)
            opened.require_tokenizer(self.tokenizer)
            self._cache = opened.as_format("native")
            counts = followers_in_cache(self._cache, None)
            self.counts = counts.with_columns(
                corpus=pl.lit(self.name), tokenizer=pl.lit(self.tokenizer.name)
            )
        else:
            self.name, self.tokenizer = opened.name, opened.tokenizer
            self._cache = build_cache(opened, format="native")
            self.counts = followers_in_cache(self._cache, None, made_from=opened)
        self.tokenizer_is_assumed = self.tokenizer is not None and not self._cache.fingerprint
        if self.counts.is_empty():
            raise InputError(f"{self.name} holds no 2-grams; choose another cache.")
        # A few n-grams for each number of followers stand in for the millions there may be.
        ngrams = self._cache.ngrams()
        commonest = pl.col("total").rank("ordinal", descending=True).over("followers") <= 8
        self._common = ngrams.filter(commonest).sort("total", descending=True, maintain_order=True)
        self._random = ngrams.sample(min(len(ngrams), 200_000), shuffle=True, seed=0)
        if self.tokenizer:
            self.tokenizer.encode(" ")  # The first call builds the encoder, which takes a while.

    @property
    def place(self) -> str:
        """Where it was read from, which tells apart files of one name."""
        files = [self.source.path] if isinstance(self.source, Cache) else self.source.files
        return os.path.commonpath([file.resolve() for file in files]) if files else ""

    def rename(self, name: str) -> None:
        self.name, self.counts = name, self.counts.with_columns(corpus=pl.lit(name))

    def token_bytes(self, token: int) -> bytes:
        return self.tokenizer.token_bytes(token) if self.tokenizer else str(token).encode()

    def look_up(self, words: str) -> Lookup:
        """Inside a text a word carries the space before it, so the commoner spelling is used."""
        if self.tokenizer is None:
            if len(words.split()) < 2 or not all(word.isdecimal() for word in words.split()):
                raise InputError(f"{self.name} has no tokenizer, so type two token ids: 12 345.")
            return self.look_up_ids([int(word) for word in words.split()])
        # A space typed after the last word belongs to the next one, which is what is asked for.
        words = words.rstrip(" ") or words
        spellings = [words] if words[:1].isspace() else [f" {words}", words]
        encoded = [self.tokenizer.encode(spelling).tolist() for spelling in spellings]
        found = [self.look_up_ids(tokens) for tokens in encoded if len(tokens) >= 2]
        if not found:
            raise InputError("A lookup takes two tokens; type another word.")
        return max(found, key=lambda lookup: lookup.total)

    def look_up_ids(self, tokens: list[int]) -> Lookup:
        frame = self._cache.followers(*tokens[-2:])
        return Lookup(tokens, frame.with_columns(share=pl.col("count") / pl.col("count").sum()))

    def examples(self, least: int, most: int, each: int = 3) -> list[Lookup]:
        """The commonest 2-grams with so many followers, and as many taken at random."""
        within = pl.col("followers").is_between(least, most)
        both = pl.concat(frame.filter(within).head(each) for frame in (self._common, self._random))
        keys = both.select("first", "second").unique(maintain_order=True)
        return [self.look_up_ids(list(key)) for key in keys.rows()]
