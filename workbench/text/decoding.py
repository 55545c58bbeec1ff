"""From a file's bytes to its text: compression, encodings, line ends and llama.cpp's escapes."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, WorkbenchWarning

BLOCK_BYTES = 1 << 18
MOST_READ_WHOLE = 200_000_000  # characters

_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_BINARY_KINDS = {
    rb"GGUF.\0": "a GGUF model",
    rb"PLWBNGRM|ggngcmap|(?s:.{8})\xff{8}": "an n-gram cache",
    rb"%PDF-": "a PDF file",
    rb"PK\x03\x04": "a zip archive or an office document",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"(?s:.{257})ustar[ \0]": "a tar archive",
}
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_FORMS = (*_MARKED, "ascii", "utf-8", "utf-16-le", "utf-16-be", "cp1252")
_CONTROL = re.compile(b"[\0-\x06\x0e-\x19\x1c-\x1f]")
_ESCAPE = re.compile(rb"\\(x[0-9A-Fa-f]{2}|x[-+ \t-\r][0-9A-Fa-f]|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"'": b"'", b'"': b'"', b"\\": b"\\"}


class DecodingError(InputError):
    """The `cause` holds for any reader. The `remedy` names the options of a corpus."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause, self.remedy = cause, remedy


class NotTextError(DecodingError):
    """In a folder, such a file is skipped."""


def first_block(path: Path) -> bytes:
    return next(unpacked_blocks(path), b"")


def unpacked_blocks(path: Path) -> Iterator[bytes]:
    """The file's bytes, decompressed if it is gzip, bzip2 or xz, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            file.seek(0)
            unpack = next((u for magic, u in _COMPRESSIONS.items() if re.match(magic, start)), None)
            stream = unpack(file) if unpack else file
            while block := stream.read(BLOCK_BYTES):
                yield block
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}. Check the path.") from error
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from error


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{encoding!r} is not an encoding. Give one such as utf-8, cp1252 or shift_jis."
        ) from None


def read_text(path: Path) -> str:
    """A whole file, for a reader that has no option to name its encoding."""
    pieces, length = [], 0
    try:
        for piece in decoded(path):
            if (length := length + len(piece)) > MOST_READ_WHOLE:
                raise InputError(
                    f"{path} holds over {MOST_READ_WHOLE:,} characters; check the path."
                )
            pieces.append(piece)
    except DecodingError as error:
        raise InputError(f"{error.cause} Save it as UTF-8.") from None
    return "".join(pieces)


def decoded(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The text in pieces, without byte order marks and with every line ending in LF."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    previous = "\n"
    for text in _characters(path, encoding):
        if "\ufeff" in text:  # Files that were joined keep their marks, each at a line's start.
            text = re.sub("(?<=[\r\n])\ufeff+", "", previous + text)[1:]
        previous = text[-1:] or previous
        yield line_ends.decode(text)
    yield line_ends.decode("", final=True)


def require_text(path: Path, given: str | None) -> None:
    """Raises NotTextError for a binary file."""
    start = first_block(path)[:8192]
    if kind := next((k for magic, k in _BINARY_KINDS.items() if re.match(magic, start)), None):
        raise NotTextError(f"{path} is {kind}, not text.", "Give a text file, or a folder of them.")
    tolerated = 0 if len(start) < 64 and 0 in start else len(start) // 50 + 1
    if len(_CONTROL.findall(start)) <= tolerated:
        return
    if not codecs.lookup(_encoding_of(start, given)).name.startswith(("utf-16", "utf-32")):
        raise NotTextError(
            f"{path} is binary, not text.",
            "Give a text file, or use --reading exact to take its bytes as they are.",
        )


def _encoding_of(sample: bytes, given: str | None) -> str:
    """A byte order mark outranks the user's word."""
    from chardet import detect

    seen = BLOCK_BYTES // 4 * 4 + 8  # to the end of a character that the block cuts
    found = detect(sample, max_bytes=seen, include_encodings=_FORMS, compat_names=False)["encoding"]
    if given and found not in _MARKED:
        return given
    return "utf-8" if found in (None, "ascii") else str(found)


def _characters(path: Path, given: str | None) -> Iterator[str]:
    require_text(path, given)
    decoder, name, offset = codecs.getincrementaldecoder("ascii")(), None, 0
    for block, following in pairwise(chain(unpacked_blocks(path), [b"", b""])):
        # ASCII reads the same in UTF-8 and Windows-1252, so the choice waits for another byte.
        if not name and (given or not block.isascii() or (not offset and 0 in block)):
            name = _encoding_of(block + following, given)
            decoder = codecs.getincrementaldecoder(name)()
            if name == "cp1252" and not given:
                _require_western(path, block, offset)
                message = f"{path} is not UTF-8 and is read as Windows-1252. If it is not, give"
                message += " --encoding (encoding= in Python)."
                warnings.warn(message, WorkbenchWarning, stacklevel=1)
        elif name == "cp1252" and not given:
            _require_western(path, block, offset, benefit_of_doubt=10)
        held = len(decoder.getstate()[0])
        try:
            yield decoder.decode(block, final=not block)
        except UnicodeError as error:
            raise _undecodable(path, given, offset - held, error) from None
        offset += len(block)


def _require_western(path: Path, block: bytes, offset: int, benefit_of_doubt: int = 0) -> None:
    """Accents and curly quotes stand alone; other scripts, and UTF-8, come in runs of bytes."""
    runs = re.findall(rb"[\x80-\xff]+", block)
    long_runs = sum(len(run) > 3 and len(set(run)) > 2 for run in runs)
    utf8_runs = sum(bool(run.decode(errors="ignore")) for run in runs)
    if long_runs + utf8_runs > len(runs) // 10 + benefit_of_doubt:
        try:
            block.decode()  # Only to find the first bad byte.
        except UnicodeError as error:
            raise _undecodable(path, None, offset, error) from None
        raise _undecodable(path, None, offset, UnicodeError())


def _undecodable(path: Path, given: str | None, offset: int, error: UnicodeError) -> DecodingError:
    if re.match("unexpected end|truncated|incomplete", getattr(error, "reason", "")):
        return DecodingError(
            f"{path} ends inside a character, so it was cut short.",
            "Get it again, or use --reading exact to keep the broken end.",
        )
    expected = f"not valid {given}" if given else "neither UTF-8 nor Windows-1252"
    offset += getattr(error, "start", 0)
    return DecodingError(
        f"{path} is {expected} at byte {offset:,}: it is damaged or has another encoding.",
        "Name it with --encoding (such as gb18030 or cp1251), or use --reading exact to keep bad "
        "bytes.",
    )


def as_llama_cpp_reads(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """What llama.cpp's `-f` does: drops one final LF, then expands backslash escapes."""
    held = b""
    for block in blocks:
        data = held + block
        # The end may be the final LF or half an escape, so it waits for the next block.
        cut = max(len(data) - 5, 0)
        if b"\\" in data[max(cut - 3, 0) : cut]:
            crossing = (e.start() for e in _ESCAPE.finditer(data) if e.start() < cut < e.end())
            cut = next(crossing, cut)
        yield _ESCAPE.sub(_unescaped, data[:cut])
        held = data[cut:]
    yield _ESCAPE.sub(_unescaped, held.removesuffix(b"\n"))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code[1:], 16) % 256]) if len(code) == 3 else _ESCAPED.get(code, escape[0])
