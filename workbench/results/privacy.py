"""Keeps the user's name, the host's name and home paths out of what is saved for sharing."""

import getpass
import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

# Fields that hold a name taken from a file or a folder, which is where a person's name turns up.
# Other text is left alone: on a machine called "ubuntu", the system is still Ubuntu.
_NAME_FIELDS = {"name", "corpus", "text", "tokenizer", "model", "cache", "workload"}
_NAME_FIELDS |= {"source", "source_detail", "generation_source", "generation_detail"}


def _own_names() -> re.Pattern[str] | None:
    names = {platform.node(), platform.node().partition(".")[0]}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    longest_first = sorted((name for name in names if len(name) > 1), key=len, reverse=True)
    either = "|".join(map(re.escape, longest_first))
    return re.compile(rf"(?<![^\W_])({either})(?![^\W_])", re.IGNORECASE) if either else None


def _cleaned(text: str, is_name: bool) -> str:
    home = str(Path.home())
    if len(home) > 1:
        # Of a path under the home folder, only the last part says anything about the measurement.
        text = re.sub(rf"{re.escape(home)}/(?:[^/\n\"']+/)*", "", text)
        text = re.sub(rf"{re.escape(home)}\b", "~", text)
    if is_name:
        text = Path(text).name if text.startswith(("/", "~/")) else text
        if names := _own_names():
            text = names.sub("anonymous", text)
    return text


def anonymous(value: Any, field: str = "") -> Any:
    """A copy of a JSON-like value that is fit to share. Paths keep their last part."""
    if isinstance(value, dict):
        return {str(key): anonymous(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [anonymous(item, field) for item in value]
    if isinstance(value, Path):
        return _cleaned(value.name, True)
    return _cleaned(value, field in _NAME_FIELDS) if isinstance(value, str) else value


def anonymous_frame(frame: pl.DataFrame) -> pl.DataFrame:
    for name in frame.select(pl.col(pl.String)).columns:
        cleaned = {text: anonymous(text, name) for text in frame[name].drop_nulls().unique()}
        frame = frame.with_columns(frame[name].replace(cleaned)) if cleaned else frame
    return frame
