"""Building, opening, converting and merging caches."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.core import store
from workbench.core.binding import lib
from workbench.core.checks import as_token_ids, whole_number
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning
from workbench.core.store import PathLike
from workbench.corpora.corpus import Corpus, CorpusSource
from workbench.corpora.corpus import corpus as open_corpus
from workbench.drafting.caches.cache import Cache, is_static, stored_cache
from workbench.drafting.caches.makers import noted_fingerprint
from workbench.drafting.caches.records import (
    MAX_COUNT,
    MAX_NGRAM,
    Budget,
    Tally,
    checked_format,
    warn_of_saturation,
)
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer, TokenizerSource

if TYPE_CHECKING:
    import polars as pl

_STATIC_ORDER = 2


def open_cache(path: PathLike | Cache) -> Cache:
    """Recognises a llama, constmap or native cache by its content, and checks it."""
    if isinstance(path, Cache):
        return path
    cache = Cache(store.user_path(path))
    if cache.facts()["bytes"] == 0:  # Valid, but also what a failed llama-lookup-merge leaves.
        warnings.warn(f"{path} is empty, so it holds no n-grams.", WorkbenchWarning, stacklevel=2)
    return cache


def build_cache(
    corpus: CorpusSource,
    path: PathLike | None = None,
    *,
    format: str = "llama",
    memory_mb: int | None = None,
    threads: int | None = None,
) -> Cache:
    """Counts what follows each 2-gram of a corpus: a `wb.corpus`, or anything that makes one.

    Without a `path` the file goes to the cache folder, where the next call finds it. Neither
    `memory_mb` nor `threads` changes a byte of it.
    """
    checked_format(format)
    budget = Budget.of(memory_mb, threads)
    source = open_corpus(corpus)
    fingerprint = noted_fingerprint(source.tokenizer) if source.tokenizer else None

    def build(temporary: Path) -> None:
        with _counted(source, _STATIC_ORDER, budget, temporary.parent) as tally:
            if format == "constmap" and memory_mb is not None:
                _warn_if_map_exceeds(budget, tally.summary().ngrams)
            tally.write(temporary, format, fingerprint)

    if path is None:
        return stored_cache(
            source.key, format, fingerprint, build, name=source.name, origin=source.origin
        )
    _refuse_overwriting(path, [*source.files, *_files_of(source.tokenizer)])
    return _written(path, fingerprint, build, source.files)


def convert_cache(
    source: PathLike | Cache, path: PathLike, *, format: str, tokenizer: TokenizerSource = None
) -> Cache:
    """Writes a llama or native cache in another format.

    Name the `tokenizer` that made a llama file, and a native copy will record its fingerprint.
    """
    checked_format(format)
    cache = open_cache(source)
    _refuse_overwriting(path, [cache.path])
    _require_room_in(format, cache)
    fingerprint = cache.fingerprint
    if tokenizer is not None:
        maker = tokenizers.tokenizer(tokenizer)
        _refuse_overwriting(path, _files_of(maker))
        cache.require_tokenizer(maker)
        fingerprint = noted_fingerprint(maker)

    def convert(temporary: Path) -> None:
        with cache.records() as records:
            records.write(temporary, format, fingerprint)

    return _written(path, fingerprint, convert, [cache.path])


def merge_caches(
    sources: Iterable[PathLike | Cache],
    path: PathLike,
    *,
    format: str | None = None,
    memory_mb: int | None = None,
) -> Cache:
    """Adds up caches. `path` may be one of them: it is replaced only once the sum is whole.

    The format is native if every source is, and llama otherwise.
    """
    budget = Budget.of(memory_mb)
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    caches = [open_cache(source) for source in listed]
    if not caches:
        raise InputError("There is nothing to merge; name at least one cache.")
    if format is None:
        format = "native" if all(cache.format == "native" for cache in caches) else "llama"
    if checked_format(format) == "constmap":  # In place, the only copy of the keys would go.
        _refuse_overwriting(path, [cache.path for cache in caches])
    for cache in caches:
        _require_room_in(format, cache)
    fingerprint = _shared_fingerprint(caches)

    def merge(temporary: Path) -> None:
        with Tally(0, budget, temporary.parent) as tally:
            for cache in caches:
                tally.add_file(cache.path)
            tally.write(temporary, format, fingerprint)

    return _written(path, fingerprint, merge, [cache.path for cache in caches])


def cache_from_counts(
    counts: Mapping[tuple[int, ...], Mapping[int, int]], path: PathLike, *, format: str = "llama"
) -> Cache:
    """Writes `{(first, second): {token: count}}`. In a llama file a key may have 1 to 4 tokens."""
    lengths = range(1, MAX_NGRAM + 1) if checked_format(format) == "llama" else [_STATIC_ORDER]
    rows, saturated = [], 0
    for ngram, followers in counts.items():
        key = as_token_ids(ngram).tolist()
        if len(key) not in lengths:
            raise InputError(f"A {format} cache cannot hold a key of {len(key)} tokens: {ngram}.")
        key += [-1] * (MAX_NGRAM - len(key))
        for token, given in zip(as_token_ids(followers), followers.values(), strict=True):
            count = whole_number("A count", given, 1, 2**64)
            saturated += count > MAX_COUNT
            rows.append([*key, token, min(count, MAX_COUNT)])
    warn_of_saturation(saturated)

    def write(temporary: Path) -> None:
        with Tally(0, Budget.of(), temporary.parent) as tally:
            tally.add_rows(np.array(rows, np.int32))
            tally.write(temporary, format, None)

    return _written(path, None, write, [])


def ngram_follower_counts(corpus: CorpusSource, n: int) -> "pl.DataFrame":
    """How many of a corpus's n-grams (`ngrams`) have each number of `followers`."""
    order = whole_number("n", n, 1, MAX_NGRAM)
    with _counted(open_corpus(corpus), order, Budget.of(), store.cache_dir()) as tally:
        return tally.histogram()


@contextmanager
def _counted(corpus: Corpus, order: int, budget: Budget, spill_folder: Path) -> Iterator[Tally]:
    with Tally(order, budget, spill_folder) as tally:
        tokens = 0
        for block in corpus.token_blocks(threads=budget.threads):
            tally.add_tokens(block)
            tokens += len(block)
        if tokens <= order:
            raise InputError(
                f"{corpus.name} is {'too short' if tokens else 'empty'}: a {order}-gram and its "
                f"follower take {order + 1} tokens, and it has {tokens}. Give more text."
            )
        yield tally


def _written(
    path: PathLike, fingerprint: str | None, write: Callable[[Path], None], inputs: list[Path]
) -> Cache:
    """Counts give much of a text away, so the cache of a private input is private too."""

    def loses_nothing(old: Path) -> bool:
        return any(map(old.samefile, inputs)) or is_static(old)

    target, private = store.user_path(path), store.any_private(inputs)
    with store.atomic_write(path, loses_nothing, private=private) as temporary:
        try:
            write(temporary)
        except UnavailableError as error:
            # The user knows neither the temporary file nor its folder.
            message = str(error).replace(str(temporary), str(target))
            raise UnavailableError(message.replace(str(temporary.parent), str(target))) from error
    return Cache(target, fingerprint)


def _files_of(tokenizer: Tokenizer | None) -> list[Path]:
    return [tokenizer.path] if tokenizer else []


def _refuse_overwriting(path: PathLike, inputs: Iterable[Path]) -> None:
    target = store.user_path(path)
    for source in inputs if os.path.exists(target) else ():  # noqa: PTH110 (never raises)
        with suppress(OSError):
            if target.samefile(source):
                raise InputError(
                    f"The output {path} is also an input, and would be lost. Choose another name."
                )


def _require_room_in(format: str, cache: Cache) -> None:
    cache.require_keys()
    if format != "llama" and cache.summary.not_bigrams:
        raise InputError(
            f"{cache.path} is a dynamic cache: {cache.summary.not_bigrams:,} of its n-grams are "
            f"not 2-grams, which are all that {format} holds. Keep it in the llama format."
        )


def _shared_fingerprint(caches: Sequence[Cache]) -> str | None:
    known = {cache.fingerprint: cache for cache in caches if cache.fingerprint}
    if len(known) > 1:
        one, other, *_ = known.values()
        raise InputError(
            f"{one.path} and {other.path} were made with different tokenizers, so their ids mean "
            "different things. Build them with the same tokenizer."
        )
    return next(iter(known), None)


def _warn_if_map_exceeds(budget: Budget, ngrams: int) -> None:
    needed = lib.wb_constmap_build_bytes(min(ngrams, 2**32 - 1))
    if needed > budget.counting_bytes:
        warnings.warn(
            f"A constmap's map is solved in memory, and this one takes {needed / 1e6:,.0f} MB, so "
            f"the build may pass {budget.memory_mb:,} MB. The llama and native formats need none.",
            WorkbenchWarning,
            stacklevel=2,
        )
