"""Reads the header of a GGUF file.

The `gguf` package makes numpy views of every string, which takes seconds for a large vocabulary.
"""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core import store
from workbench.core.errors import InputError

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_LENGTH = struct.Struct("<Q")
_MAX_NESTING = 4
# Several times what the largest vocabularies need.
_MOST_HEADER_BYTES, _MOST_ITEMS = 256 << 20, 1 << 23
_DEFAULT_ALIGNMENT = 32


class Tensor(NamedTuple):
    name: str
    # As in the file, the fastest-changing dimension first.
    shape: tuple[int, ...]
    ggml_type: int
    # From the start of the file.
    offset: int


def is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_metadata(path: store.PathLike, *, arrays: bool = True) -> dict[str, Any]:
    """Every key with its value: numbers, strings and lists. `arrays=False` leaves lists out.

    Bytes of a string that are not UTF-8 are kept, by the "surrogateescape" error handler.
    """
    with _header(path, arrays) as header:
        return header.entries()


def read_tensors(path: store.PathLike) -> list[Tensor]:
    """The table of tensors. Whether the file still holds their data is not checked."""
    with _header(path, keep_arrays=False) as header:
        return header.tensors(header.entries().get("general.alignment", _DEFAULT_ALIGNMENT))


@contextmanager
def _header(path: store.PathLike, keep_arrays: bool) -> Iterator["_Header"]:
    file = store.user_path(path)
    try:
        with store.reading(file), file.open("rb") as opened:
            if opened.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{file} is not a GGUF file: it does not start with 'GGUF'.")
            with mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data:
                yield _Header(data, keep_arrays)
    except (_BadHeaderError, struct.error, OverflowError) as error:
        cause = error if isinstance(error, _BadHeaderError) else "it ends inside its header"
        raise InputError(f"Cannot use {file}: {cause}. Download or convert it again.") from None


class _BadHeaderError(Exception):
    pass


class _Header:
    def __init__(self, data: mmap.mmap, keep_arrays: bool) -> None:
        self.data, self.at, self.keep_arrays = data, len(MAGIC), keep_arrays

    def entries(self) -> dict[str, Any]:
        (version,) = self.numbers("I")
        if version not in (2, 3):
            raise _BadHeaderError("only little-endian GGUF files of version 2 or 3 can be read")
        self.tensor_count, count = self.numbers("Q", 2)
        self.expect(count * _LENGTH.size, count)
        entries = {}
        for _ in range(count):
            (key,) = self.strings(1)
            (kind,) = self.numbers("I")
            (value,) = self.values(kind, 1, depth=0)
            if kind != _ARRAY or self.keep_arrays:
                entries[key] = value
        return entries

    def tensors(self, alignment: Any) -> list[Tensor]:
        """They follow the entries."""
        if not isinstance(alignment, int) or alignment < 1:
            raise _BadHeaderError(f"its alignment is {alignment!r:.20}")
        self.expect(self.tensor_count * _LENGTH.size, self.tensor_count)
        table = []
        for _ in range(self.tensor_count):
            (name,) = self.strings(1)
            shape = tuple(self.numbers("Q", self.numbers("I")[0]))
            table.append(Tensor(name, shape, self.numbers("I")[0], self.numbers("Q")[0]))
        data_start = self.at + -self.at % alignment
        return [tensor._replace(offset=data_start + tensor.offset) for tensor in table]

    def values(self, kind: int, count: int, depth: int) -> list[Any]:
        if kind in _NUMBERS:
            return self.numbers(_NUMBERS[kind], count)
        self.expect(count * _LENGTH.size, count)
        if kind == _STRING:
            return self.strings(count, keep=depth == 0 or self.keep_arrays)
        if kind == _ARRAY and depth < _MAX_NESTING:
            return [
                self.values(self.numbers("I")[0], self.numbers("Q")[0], depth + 1)
                for _ in range(count)
            ]
        raise _BadHeaderError(f"its header holds a value of the unknown type {kind}")

    def numbers(self, code: str, count: int = 1) -> list[Any]:
        size = count * struct.calcsize(f"<{code}")
        self.expect(size, count)
        self.at += size
        return list(struct.unpack_from(f"<{count}{code}", self.data, self.at - size))

    def strings(self, count: int, keep: bool = True) -> list[str]:
        data, end, length_at = self.data, self.at, _LENGTH.unpack_from
        size = min(len(data), _MOST_HEADER_BYTES)
        strings = []
        for _ in range(count):
            start = end + 8
            end = start + length_at(data, end)[0]
            if keep and end <= size:
                strings.append(data[start:end].decode("utf-8", "surrogateescape"))
        self.at = end
        self.expect(0)
        return strings

    def expect(self, size: int, items: int = 0) -> None:
        if self.at + size > len(self.data):
            raise _BadHeaderError("its header promises more than the file holds")
        if self.at + size > _MOST_HEADER_BYTES or items > _MOST_ITEMS:
            raise _BadHeaderError(
                f"its header is over the limit of {_MOST_HEADER_BYTES >> 20} MiB, or of "
                f"{_MOST_ITEMS:,} items in a list"
            )
