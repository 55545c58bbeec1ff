"""One cache file, of any format."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.core import store
from workbench.core.binding import lib, long_call
from workbench.core.checks import MAX_TOKEN, whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.drafting.caches.makers import describe_maker
from workbench.drafting.caches.records import (
    Budget,
    Records,
    Summary,
    Tally,
    checked_format,
)
from workbench.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    import polars as pl

# Part of every stored cache's key. Raise it when the same input would give another file.
_STORED_VERSION = 1
# Sorting a file smaller than this is quicker than keeping a note of the outcome.
_WORTH_REMEMBERING_BYTES = 1 << 23
# Small, since a file is sorted on opening, before anyone has said how much memory there is.
_SORTING_MEMORY_MB = 256


class Cache:
    """A cache file that has been recognised. It holds nothing open, so it needs no closing."""

    def __init__(self, path: Path, fingerprint: str | None = None) -> None:
        self.path = path
        self._inspect()
        self._known_fingerprint: str | None = fingerprint

    @property
    def format(self) -> str:
        """One of "llama", "constmap" and "native"."""
        return self.summary.format

    @property
    def fingerprint(self) -> str | None:
        """The tokenizer's. Only a native file records it; a cache just made also knows its own."""
        return self.summary.fingerprint or self._known_fingerprint

    def info(self) -> dict[str, Any]:
        """Checks the whole file and describes it."""
        if self.format == "native":
            Summary.of_file(self.path, thorough=True)
        return self.facts()

    def facts(self) -> dict[str, Any]:
        """What `info` gives, without reading a native file beyond its header."""
        summary = self.summary
        # Some writers of a constmap's map leave the number of keys out.
        unrecorded = summary.pairs > 0 and summary.ngrams == 0
        return {
            "path": str(self.path),
            "format": summary.format,
            "kind": "dynamic" if summary.not_bigrams else "static",
            "ngrams": None if unrecorded else summary.ngrams,
            "pairs": summary.pairs,
            "bytes": self._state[0],
            "max_token": summary.max_token if summary.pairs else None,
            "fingerprint": self.fingerprint,
        }

    def followers(self, first: int, second: int) -> "pl.DataFrame":
        """The tokens seen after two tokens (`token`, `count`), the most frequent first."""
        import polars as pl

        key = [whole_number("A token id", token, 0, MAX_TOKEN) for token in (first, second)]
        counts = np.zeros(MAX_TOKEN + 1, np.uint32)
        long_call("Searching the cache", lib.wb_cache_followers, self.path, *key, counts)
        tokens = np.flatnonzero(counts)
        frame = pl.DataFrame({"token": tokens.astype(np.int32), "count": counts[tokens]})
        return frame.cast({"count": pl.Int64}).sort("count", "token", descending=[True, False])

    def ngrams(self) -> "pl.DataFrame":
        """A row for each 2-gram: `first`, `second`, its number of `followers` and their `total`."""
        with self.records() as records:
            return records.table(self.summary.ngrams - self.summary.not_bigrams)

    def follower_histogram(self) -> "pl.DataFrame":
        """How many `ngrams` have each number of `followers`."""
        with self.records() as records:
            return records.histogram()

    def as_format(self, format: str) -> "Cache":
        """Itself, or a copy in the cache folder that drafts the same as a static cache."""
        if checked_format(format) == self.format:
            return self
        self.require_keys()

        def convert(path: Path) -> None:
            with self.records() as records:
                records.write(path, format, self.fingerprint)

        name, origin = store.name_and_source(self.path)
        key = store.file_hash(self.path)
        return stored_cache(key, format, self.fingerprint, convert, name=name, origin=origin)

    def require_tokenizer(self, tokenizer: Tokenizer | None) -> None:
        """Raises if the cache is known to come from another tokenizer."""
        if tokenizer is None:
            return
        if self.fingerprint and self.fingerprint != tokenizer.fingerprint:
            maker = describe_maker(self.fingerprint)
            cause = f"it comes from {maker}, not from fingerprint {tokenizer.fingerprint:.12}"
        elif self.summary.max_token >= tokenizer.vocab_size:
            cause = (
                f"it holds token id {self.summary.max_token:,}, beyond that vocabulary "
                f"of {tokenizer.vocab_size:,}"
            )
        else:
            return
        raise InputError(
            f"{self.path} was made with another tokenizer than {tokenizer.name}: {cause}. "
            "Name the tokenizer that made it, or build it again with this one."
        )

    def require_keys(self) -> None:
        """Raises for a constmap, whose n-grams cannot be listed."""
        if self.format == "constmap":
            raise InputError(
                f"{self.path} is a constmap cache, which holds no keys, so it cannot be converted, "
                "merged or listed. Use the corpus, or the llama or native cache, that it came from."
            )

    @contextmanager
    def records(self) -> Iterator[Records]:
        """The n-grams in order, with repeated ones summed."""
        self.require_keys()
        if self.summary.sorted:
            yield Records(self.path)
        else:
            with _tally_of(self.path) as tally:
                yield tally

    @property
    def summary(self) -> Summary:
        """Of the file as it is now: it may have been replaced since it was opened."""
        if _state_of(self.path) != self._state:
            self._inspect()
            self._known_fingerprint = None
        return self._summary

    def _inspect(self) -> None:
        state = _state_of(self.path)
        summary = Summary.of_file(self.path, thorough=False)
        self._summary = summary if summary.sorted else _without_repeats(self.path, summary)
        self._state = state

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        summary = self._summary
        return (
            f"<{summary.format} cache {self.path.name:.40}: {summary.ngrams:,} n-grams, "
            f"{summary.pairs:,} pairs, {self._state[0] / 1e6:,.1f} MB>"
        )


def stored_cache(
    source_key: str,
    format: str,
    fingerprint: str | None,
    make: Callable[[Path], None],
    *,
    name: str,
    origin: store.PathLike | None,
) -> Cache:
    """The cache folder's file for this source, written by `make` unless a sound one is there."""
    key = store.key_of(_STORED_VERSION, source_key, format, fingerprint)
    # A release that writes another version of the native format refuses the old file's header.
    check = Cache if format == "native" else None
    path = store.stored("caches", key, f".{format}", make, check=check, name=name, source=origin)
    return Cache(path, fingerprint)


def is_static(path: Path) -> bool:
    """For `store.make_way`. A static cache can be built again, but not what a dynamic one learnt.

    A llama file does not say who wrote it, so any sound one counts.
    """
    return not Summary.of_file(path, thorough=False).not_bigrams


def _state_of(path: Path) -> list[int]:
    with store.reading(path):
        return store.file_state(path)


@contextmanager
def _tally_of(path: Path) -> Iterator[Tally]:
    with Tally(0, Budget.of(_SORTING_MEMORY_MB), store.cache_dir()) as tally:
        tally.add_file(path)
        yield tally


def _without_repeats(path: Path, as_stored: Summary) -> Summary:
    """llama.cpp writes in no order, and only sorting shows whether anything comes twice."""

    def count() -> dict[str, int]:
        with _tally_of(path) as tally:
            summed = tally.summary()
        return {"ngrams": summed.ngrams, "pairs": summed.pairs, "not_bigrams": summed.not_bigrams}

    large = _state_of(path)[0] > _WORTH_REMEMBERING_BYTES
    distinct: dict[str, Any] = store.remembered("distinct", [path], count) if large else count()
    keys, pairs = as_stored.ngrams - distinct["ngrams"], as_stored.pairs - distinct["pairs"]
    if keys or pairs:
        warnings.warn(
            f"{path} has duplicates (keys: {keys:,}, followers: {pairs:,}). Their counts are "
            "summed here, where llama.cpp would keep the first.",
            WorkbenchWarning,
            stacklevel=2,
        )
    return dataclasses.replace(as_stored, **distinct)
