"""The words of figures and displays: users' text, tokens, and where a number came from."""

import html
import re
import textwrap
import unicodedata

import polars as pl

from workbench.core.provenance import Provenance, ran_on

_WHITESPACE = {" ": "␣", "\n": "↵", "\t": "⇥"}


def escape(text: object) -> str:
    """Text that plotly shows as it is: no tags, no entities, no TeX and no hover template."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def plain(markup: str) -> str:
    """What a reader sees of a piece of plotly markup; the inverse of `escape`."""
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"<br\s*/?>", " ", markup)))


def wrapped(name: str, columns: int = 40) -> str:
    """A user's name in full, as markup. Cut short, two names might look the same."""
    return "<br>".join(map(escape, textwrap.wrap(name, columns)))


def sentences(*phrases: str) -> str:
    return " ".join(f"{phrase[0].upper()}{phrase[1:]}." for phrase in phrases if phrase)


def clauses(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def measured_on(frame: pl.DataFrame) -> str:
    """Saved results name their machine; a frame without one was measured where it is drawn."""
    return Provenance("measured", machine=Provenance.of(frame).machine).label


def with_devices(words: str, frame: pl.DataFrame) -> str:
    """The words, and then each device and engine that the frame's rows ran on."""
    return f"{words} {ran_on(frame)}".rstrip()


def origin(frame: pl.DataFrame) -> str:
    """Whether its rows were measured, estimated, published or typed in, and on what."""
    return with_devices(Provenance.of(frame).label, frame)


def token_text(token: bytes | str) -> str:
    """A token with its whitespace drawn, and its partial or invisible characters spelt out."""
    text = token if isinstance(token, str) else token.decode("utf-8", "surrogateescape")
    return "".join(map(_visible, text)) or "∅"


def _visible(character: str) -> str:
    code = ord(character)
    if character in _WHITESPACE:
        return _WHITESPACE[character]
    if 0xDC80 <= code <= 0xDCFF:
        return f"‹{code - 0xDC00:02X}›"
    if unicodedata.category(character)[0] in "CZ" or character in _WHITESPACE.values():
        return f"‹U+{code:04X}›"
    return character
