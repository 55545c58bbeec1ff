"""Tells a prompt from what only resembles one: a mistyped path, or a file that is no log."""

import difflib
import os
import re
from pathlib import Path

from workbench.chats.layouts import MOST_CHARACTERS
from workbench.core.errors import InputError
from workbench.text import files

_OTHER_DATA = (".yaml", ".yml", ".toml", ".xml", ".html", ".htm", ".ipynb", ".log")
_CONSOLE_LINE = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:|\d\d:\d\d:\d\d|\d+(?:\.\d+){3} |time=\d|GIN\]"
    r"|(?:INFO|DEBUG|WARN|ERROR)\b|(?:srv|slot) +\w+:|[a-z]+(?:_[a-z]+)+: |(?:main|build|load): "
    r"| *(?:prompt eval|eval|total) time =)"
)
_SPEAKER = r"(?im)^[#*> _]*(?:{})(?: said)?[*_ ]*(?::|$)"
_ASKER = re.compile(_SPEAKER.format("user|human|you|system"))
_ANSWERER = re.compile(_SPEAKER.format("assistant|ai|model|bot|chatgpt|claude|gemini"))
_LOG_SUFFIX = re.compile(r"(?i).*\.(?:jsonl|ndjson|parquet|traj|gz|bz2|xz|zip|db)")
_SUFFIX = re.compile(r".*\.[A-Za-z]\w{1,6}")
_WORDS_IN_A_NAME = 3


def prompt_in(path: Path) -> str:
    """The text of a file that has no rows."""
    try:
        text = files.read_text(path, MOST_CHARACTERS)
    except files.NotTextError as error:
        raise InputError(f"{path} is {error.kind}, and holds no chats that we can read.") from None
    if not text.strip():
        raise InputError(f"{path} is empty, so it holds no chats and no prompt.")
    if kind := _other_than_a_prompt(path, text):
        raise InputError(
            f"{path} holds no chats that we can read: it seems to be {kind}. Give the program's "
            "own log or JSON export. To use it as one prompt, begin a .txt file with what you ask."
        )
    return text


def _other_than_a_prompt(path: Path, text: str) -> str | None:
    if files.plain_name(path).suffix.lower() in _OTHER_DATA:
        return "structured data of another kind"
    lines = [line for line in text[:20_000].splitlines() if line.strip()] or [text]
    logged = [bool(_CONSOLE_LINE.match(line)) for line in lines]
    if logged[0] and len(lines) > 1 and 2 * sum(logged) >= len(lines):
        return "a console's output"
    opening = next((one for one in lines if _ASKER.match(one) or one[0] not in "#-=_*"), "")
    # A prompt may give examples as a chat, but then it ends where the model should go on.
    if _ASKER.match(opening) and _ANSWERER.search(text) and not _ANSWERER.fullmatch(lines[-1]):
        return "a chat that was saved as text"
    return None


def looks_like_a_path(text: str) -> bool:
    """For a text that names no file. A mistyped path must not become a prompt, nor the reverse."""
    words = text.split()
    if len(words) < 2:  # Some scripts put no spaces between words.
        return text.isascii() or bool(re.search(r"[/\\]", text) or _LOG_SUFFIX.fullmatch(text))
    if "\n" in text or text.endswith(("?", ".", "!", ":")) or _exists(words[0]):
        return False
    folder, _, name = text.rpartition("/")
    if len(name.split()) > _WORDS_IN_A_NAME:
        return False
    if re.match(r"[~.]+/|\w:\\", text) or (folder and _exists(folder)):
        return True
    if folder:
        return "/" in words[0].lstrip("/") and bool(_SUFFIX.fullmatch(text))
    names = [one.name for one in Path().iterdir()]
    return bool(_LOG_SUFFIX.fullmatch(text) or difflib.get_close_matches(text, names, cutoff=0.9))


def _exists(text: str) -> bool:
    # Path.exists raises on a name that is too long.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
