"""N-grams with their followers, in order, from a file or a count; and what is made from them."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from workbench.core.binding import Handle, as_python, call, lib, long_call, new, query
from workbench.core.checks import MAX_TOKEN, TokenArray, whole_number
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.core.host.processor import usable_cpus

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("llama", "constmap", "native")  # in the order of the C enum
MAX_COUNT: int = lib.WB_MAX_COUNT
MAX_NGRAM: int = lib.WB_MAX_NGRAM

DEFAULT_MEMORY_MB = 512
_MOST_MEMORY_MB = 2**24
# What Python, the tokenizer and the text in flight take beside the count.
_RESERVED_MB = 256
# Counted in a fraction of a second, after which Python can notice Ctrl-C.
_TOKENS_A_CALL = 1 << 20


def checked_format(name: str) -> str:
    if name not in FORMATS:
        raise InputError(f"There is no cache format {name!r}; choose from {', '.join(FORMATS)}.")
    return name


@dataclass(frozen=True)
class Budget:
    """The memory and threads that a count may use."""

    memory_mb: int
    threads: int

    @classmethod
    def of(cls, memory_mb: int | None = None, threads: int | None = None) -> Self:
        most_threads = lib.WB_TALLY_MAX_THREADS
        memory_mb = DEFAULT_MEMORY_MB if memory_mb is None else memory_mb
        threads = min(usable_cpus(), most_threads) if threads is None else threads
        return cls(
            whole_number("memory_mb", memory_mb, 1, _MOST_MEMORY_MB),
            whole_number("threads", threads, 1, most_threads),
        )

    @property
    def counting_bytes(self) -> int:
        counting_mb = max(self.memory_mb - _RESERVED_MB, self.memory_mb / 8)
        return max(int(counting_mb * 1e6), lib.WB_TALLY_LEAST_BYTES)


@dataclass(frozen=True)
class Summary:
    """What a cache holds, as the C library reports it."""

    format: str
    ngrams: int
    pairs: int
    not_bigrams: int
    max_token: int
    sorted: bool
    fingerprint: str | None

    @classmethod
    def of_file(cls, path: Path, *, thorough: bool) -> Self:
        return cls.from_call(f"Checking {path.name}", lib.wb_cache_describe, path, int(thorough))

    @classmethod
    def from_call(cls, label: str, function: Any, *arguments: Any) -> Self:
        summary = new("wb_cache_summary *")
        long_call(label, function, *arguments, summary, unit="B")
        fields = as_python(summary)
        fingerprint = bytes(fields["fingerprint"])
        fields["fingerprint"] = fingerprint.hex() if any(fingerprint) else None
        fields["format"] = FORMATS[fields["format"]]
        fields["sorted"] = bool(fields["sorted"])
        return cls(**fields)


class Records:
    """Reads a sorted file where it lies, or else a tally."""

    def __init__(self, path: Path | None, tally: Handle | None = None) -> None:
        self._origin = (path, tally)

    def summary(self) -> Summary:
        return Summary.from_call("Adding up n-grams", lib.wb_records_describe, *self._origin)

    def histogram(self) -> "pl.DataFrame":
        import polars as pl

        ngrams = np.zeros(MAX_TOKEN + 2, np.uint64)
        long_call("Counting followers", lib.wb_records_histogram, *self._origin, ngrams)
        followers = np.flatnonzero(ngrams)
        return pl.DataFrame({"followers": followers, "ngrams": ngrams[followers].astype(np.int64)})

    def table(self, rows: int) -> "pl.DataFrame":
        import polars as pl

        types = {"first": np.int32, "second": np.int32, "followers": np.uint32, "total": np.int64}
        columns: dict[str, Any] = {name: np.empty(rows, dtype) for name, dtype in types.items()}
        long_call("Listing n-grams", lib.wb_records_table, *self._origin, rows, *columns.values())
        return pl.DataFrame(columns)

    def write(self, path: Path, format: str, fingerprint: str | None) -> None:
        stamp = np.frombuffer(bytes.fromhex(fingerprint) if fingerprint else bytes(32), np.uint8)
        arguments = (*self._origin, path, FORMATS.index(format), stamp)
        long_call("Writing the cache", lib.wb_records_write, *arguments)


class Tally(Records):
    """Counts the n-grams of a token stream or, with an order of 0, adds up ready-made counts."""

    def __init__(self, order: int, budget: Budget, spill_folder: Path) -> None:
        arguments = (order, budget.counting_bytes, budget.threads, spill_folder)
        self._handle = Handle.opened_by(
            lib.wb_tally_new, *arguments, free=lib.wb_tally_free, what="count"
        )
        super().__init__(None, self._handle)

    def add_tokens(self, tokens: TokenArray) -> None:
        for start in range(0, len(tokens), _TOKENS_A_CALL):
            part = np.ascontiguousarray(tokens[start : start + _TOKENS_A_CALL], np.int32)
            call(lib.wb_tally_add_tokens, self._handle, part, len(part))

    def add_file(self, path: Path) -> None:
        long_call(f"Reading {path.name}", lib.wb_tally_add_file, self._handle, path, unit="B")

    def add_rows(self, rows: TokenArray) -> None:
        long_call("Adding up n-grams", lib.wb_tally_add_rows, self._handle, rows, len(rows))

    @property
    def spilled_bytes(self) -> int:
        return query(lib.wb_tally_spilled_bytes, self._handle)

    def write(self, path: Path, format: str, fingerprint: str | None) -> None:
        super().write(path, format, fingerprint)
        warn_of_saturation(query(lib.wb_tally_saturated, self._handle))

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def warn_of_saturation(pairs: int) -> None:
    if pairs:
        warnings.warn(
            f"{pairs:,} of the counts outgrew the format and saturated at {MAX_COUNT:,}.",
            WorkbenchWarning,
            stacklevel=2,
        )
