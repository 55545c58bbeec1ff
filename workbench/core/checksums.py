"""Checksums of files, read a block at a time so that a large one shows progress."""

import hashlib
import zlib
from collections.abc import Callable
from pathlib import Path

from workbench.core.progress import progress

BLOCK_BYTES = 1 << 20


def sha256(file: Path) -> str:
    digest = hashlib.sha256()
    _each_block(file, f"Hashing {file.name}", digest.update)
    return digest.hexdigest()


def crc32(file: Path) -> int:
    checksum = 0

    def update(block: bytes) -> None:
        nonlocal checksum
        checksum = zlib.crc32(block, checksum)

    _each_block(file, "Checking a stored file", update)
    return checksum


def _each_block(file: Path, label: str, use: Callable[[bytes], None]) -> None:
    size = file.stat().st_size
    if size <= BLOCK_BYTES:
        use(file.read_bytes())
        return
    with file.open("rb") as opened, progress(label, size, "B") as bar:
        while block := opened.read(BLOCK_BYTES):
            use(block)
            bar.advance(len(block))
