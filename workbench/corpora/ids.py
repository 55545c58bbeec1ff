"""Token ids as a corpus's source, and `.npy` files of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from workbench.core.checks import MAX_TOKEN, TokenArray
from workbench.core.errors import InputError
from workbench.corpora.sources import File

ID_TYPE = np.dtype("<i4")
_BLOCK_TOKENS = 1 << 18


@dataclass(frozen=True)
class Ids:
    """Ids in memory or in a `.npy` file. Its blocks hold them as `ID_TYPE`."""

    held: TokenArray | File

    @classmethod
    def from_npy(cls, path: Path) -> "Ids":
        """Checks the file, and every id in it."""
        try:
            layout = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, EOFError, SyntaxError, TokenError) as error:
            raise InputError(
                f"{path} is not a whole .npy file of integers ({error}). Save it with numpy.save."
            ) from error
        is_flat = layout.size == max(layout.shape, default=0)
        if layout.size and not (layout.dtype.kind in "iu" and is_flat):
            raise InputError(
                f"{path} holds {layout.dtype} in the shape {layout.shape}. "
                "Save the token ids as one sequence of integers."
            )
        file = File.at(path)
        for block, ids in enumerate(npy_blocks(path)):
            if (wrong := np.flatnonzero((ids < 0) | (ids > MAX_TOKEN))).size:
                position = block * _BLOCK_TOKENS + wrong[0]
                raise InputError(
                    f"{path} holds the id {ids[wrong[0]]} at position {position:,}, outside "
                    f"0 to {MAX_TOKEN:,}. Remove padding and labels before saving it."
                )
        return cls(file)

    def blocks(self) -> Iterator[bytes]:
        if isinstance(self.held, File):
            self.held.require_unchanged()
            for ids in npy_blocks(self.held.path):
                self.held.require_unchanged()
                yield ids.astype(ID_TYPE, copy=False).tobytes()
        else:
            for at in range(0, len(self.held), _BLOCK_TOKENS):
                yield self.held[at : at + _BLOCK_TOKENS].astype(ID_TYPE, copy=False).tobytes()

    def files(self) -> list[File]:
        return [self.held] if isinstance(self.held, File) else []

    def recipe(self) -> object:
        return "ids"


def is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"\x93NUMPY" or path.suffix == ".npy"


def npy_blocks(path: Path) -> Iterator[TokenArray]:
    """Read, not mapped: mapped pages would count towards the process's memory."""
    layout = np.lib.format.open_memmap(path, mode="r")
    with path.open("rb") as file:
        file.seek(layout.offset)
        for at in range(0, layout.size, _BLOCK_TOKENS):
            yield np.fromfile(file, layout.dtype, min(_BLOCK_TOKENS, layout.size - at))


def write_npy(path: Path, blocks: Iterable[TokenArray]) -> None:
    """Holds one block at a time."""

    def write_header(count: int) -> None:
        # numpy pads the header so that any length fits in the same space.
        header = {"descr": ID_TYPE.str, "fortran_order": False, "shape": (count,)}
        np.lib.format.write_array_header_1_0(file, header)

    with path.open("wb") as file:
        write_header(0)
        size = sum(file.write(block.astype(ID_TYPE, copy=False).data) for block in blocks)
        file.seek(0)
        write_header(size // ID_TYPE.itemsize)
