"""Checksums of files, read a block at a time so that a large one shows progress."""

import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path

from workbench.core.progress import Progress, progress

BLOCK_BYTES = 1 << 20


def sha256(file: Path) -> str:
    digest = hashlib.sha256()
    with progress(f"Hashing {file.name}", file.stat().st_size, "B") as bar:
        for block in _blocks(file, bar):
            digest.update(block)
    return digest.hexdigest()


def crc32(file: Path) -> int:
    checksum = 0
    with progress("Checking a stored file", file.stat().st_size, "B") as bar:
        for block in _blocks(file, bar):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _blocks(file: Path, bar: Progress) -> Iterator[bytes]:
    with file.open("rb") as opened:
        while block := opened.read(BLOCK_BYTES):
            yield block
            if len(block) == BLOCK_BYTES:  # A small file is not worth a report.
                bar.advance(len(block))
