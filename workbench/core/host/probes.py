"""Asks the system about itself. A probe that fails gives an empty answer, never an exception."""

import subprocess
from pathlib import Path

UNKNOWN = "unknown"


def output_of(*command: str) -> str:
    """What a program prints, whatever its status: sysctl fails if any one name is unknown."""
    try:
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10)
    except (OSError, subprocess.SubprocessError):
        return ""
    return run.stdout


def text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def fields(text: str) -> dict[str, str]:
    """Lines of `name: value`. The first of a repeated name wins."""
    pairs = [line.split(":", 1) for line in text.splitlines() if ":" in line]
    return {name.strip(): value.strip() for name, value in reversed(pairs)}


def positive(text: str | None) -> int | None:
    return int(text) or None if text and text.isdecimal() else None
