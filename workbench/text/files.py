"""A user's file as text, however it was packed, encoded or ended."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import warnings
import zlib
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, WorkbenchWarning

BLOCK_BYTES = 1 << 18
MOST_CHARACTERS = 200_000_000

# By content, since browsers and mail programs rename and unpack what they save.
_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_BINARY_KINDS = {
    rb"GGUF.\0": "a GGUF model",
    rb"PLWBNGRM|ggngcmap|(?s:.{8})\xff{8}": "an n-gram cache",
    rb"%PDF-": "a PDF file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|(?s:RIFF.{4})WEBP": "an image",
    rb"SQLite format 3\0": "a database",
    rb"PK\x03\x04": "a zip archive or an office document",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"(?s:.{257})ustar[ \0]": "a tar archive",
}
_CONTROL = re.compile(b"[\0-\x06\x0e-\x19\x1c-\x1f]")
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_READ_UNASKED = (*_MARKED, "utf-8", "utf-16-le", "utf-16-be", "cp1252")
# Offered to chardet so that it need not call them Windows-1252. The user has to name them.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030")
_SAVE_AS_UTF8 = "Save it as UTF-8. For a corpus you can name its encoding instead, with encoding=."


class NotTextError(InputError):
    """In a folder, such a file is skipped."""

    def __init__(self, message: str, kind: str = "binary") -> None:
        super().__init__(message)
        self.kind = kind


def plain_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(re.sub(r"(?i)\.(gz|bz2|xz)$", "", path.name))


def first_block(path: Path) -> bytes:
    return next(byte_blocks(path), b"")


def byte_blocks(path: Path) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzip, bzip2 or xz."""
    try:
        with path.open("rb") as file:
            start = file.peek(16)
            unpack = next((u for magic, u in _COMPRESSIONS.items() if re.match(magic, start)), None)
            stream = unpack(file) if unpack else file
            while block := stream.read(BLOCK_BYTES):
                yield block
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}. Check the path.") from error
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from error


def read_text(path: Path, most: int = MOST_CHARACTERS) -> str:
    return "".join(text_blocks(path, most=most))


def text_blocks(path: Path, encoding: str | None = None, most: int | None = None) -> Iterator[str]:
    """The text in pieces, without byte order marks and with every line ending in LF."""
    require_text(path, encoding)
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    previous, length = "\n", 0
    for text in _decoded(path, encoding):
        length += len(text)
        if most and length > most:
            raise InputError(
                f"{path} holds over {most:,} characters, the most that is read at once. "
                "Check the path, or give a part of it."
            )
        if "\ufeff" in text:  # Files that were joined keep their marks, each at a line's start.
            text = re.sub("(?<=[\r\n])\ufeff+", "", previous + text)[1:]
        previous = text[-1:] or previous
        yield line_ends.decode(text)
    yield line_ends.decode("", final=True)


def require_text(path: Path, encoding: str | None) -> None:
    """Raises NotTextError for a binary file."""
    start = first_block(path)[:8192]
    for magic, kind in _BINARY_KINDS.items():
        if re.match(magic, start):
            raise NotTextError(f"{path} is {kind}, not text. Give a text file.", kind)
    tolerated = 0 if len(start) < 64 and 0 in start else len(start) // 50 + 1
    if len(_CONTROL.findall(start)) <= tolerated:
        return
    if not codecs.lookup(_encoding_of(start, encoding)).name.startswith(("utf-16", "utf-32")):
        raise NotTextError(
            f"{path} is binary, not text. Give a text file. "
            'A corpus can take its bytes as they are, with reading="exact".'
        )


def _decoded(path: Path, given: str | None) -> Iterator[str]:
    decoder, encoding, offset = codecs.getincrementaldecoder("ascii")(), None, 0
    for block, following in pairwise(chain(byte_blocks(path), [b"", b""])):
        # ASCII reads the same in UTF-8 and Windows-1252, so the choice waits for another byte.
        if not encoding and (given or not block.isascii() or (not offset and 0 in block)):
            encoding = _encoding_of(block + following, given)
            decoder = codecs.getincrementaldecoder(encoding)()
            if encoding == "cp1252" and not given:
                message = f"{path} is read as Windows-1252. If that is wrong: {_SAVE_AS_UTF8}"
                warnings.warn(message, WorkbenchWarning, stacklevel=1)
        held = len(decoder.getstate()[0])
        try:
            yield decoder.decode(block, final=not block)
        except UnicodeError as error:
            if not block:
                cause = "ends inside a character, so it was cut short. Get it again."
            else:
                at = offset - held + getattr(error, "start", 0)
                cause = f"is not {encoding} at byte {at:,}: it is damaged or has another encoding."
                cause += f" {_SAVE_AS_UTF8}"
            raise InputError(f"{path} {cause}") from None
        offset += len(block)


def _encoding_of(sample: bytes, given: str | None) -> str:
    """A byte order mark outranks the user's word. What we do not read unasked fails as UTF-8."""
    from chardet import detect

    found = detect(
        sample,
        max_bytes=BLOCK_BYTES // 4 * 4 + 8,  # to the end of a character that the block cuts
        include_encodings=("ascii", *_READ_UNASKED, *_OTHER_SCRIPTS),
        compat_names=False,
    )
    if given and found["encoding"] not in _MARKED:
        return given
    if found["encoding"] == "cp1252" and _is_damaged_utf8(sample):
        return "utf-8"
    return found["encoding"] if found["encoding"] in _READ_UNASKED else "utf-8"


def _is_damaged_utf8(sample: bytes) -> bool:
    """For one bad byte chardet gives up on UTF-8, and every sound accent would be garbled."""
    beyond_ascii = re.sub("[\0-\x7f]+", "", sample.decode(errors="replace"))
    return beyond_ascii.count("\ufffd") <= len(beyond_ascii) / 2
