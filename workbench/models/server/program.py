"""What can be asked of the llama-server on PATH without loading a model."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of, run_program
from workbench.models.session import CPU, LLAMA_SERVER, device_name

# Older builds print the first form.
_VERSIONS = (r"version: *(\d+) *\((\w+)\)", r"version: .*\(build (\d+), commit (\w+)\)")


class Build(NamedTuple):
    number: int | None  # None outside llama.cpp's git history, where conda-forge builds it
    commit: str | None

    @classmethod
    def parse(cls, output: str) -> "Build":
        """From what any of llama.cpp's programs prints for `--version`."""
        for pattern in _VERSIONS:
            if found := re.search(pattern, output):
                number = int(found[1]) if int(found[1]) > 1 else None
                return cls(number, None if found[2] == "unknown" else found[2])
        return cls(None, None)

    @property
    def up_to_b9222(self) -> bool:
        """Later builds changed their drafters. The commit is what conda-forge's b9222 reports."""
        return self.number <= 9222 if self.number else self.commit == "3c585b3"

    def __str__(self) -> str:
        if self.number:
            return f"b{self.number}"
        return f"commit {self.commit}" if self.commit else "of an unknown build"


def path() -> str:
    if not (found := shutil.which(LLAMA_SERVER)):
        raise UnavailableError(
            f"{LLAMA_SERVER} is not on PATH; on a Mac, `brew install llama.cpp`."
        )
    return found


def environment() -> dict[str, str]:
    """Ours, without what would give llama.cpp settings of its own, such as a type of drafter."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    # Recent builds read llama.cpp/config.ini there, and ggml starts a debugger when it aborts.
    return kept | {"XDG_CONFIG_HOME": os.devnull, "GGML_NO_BACKTRACE": "1"}


def _ask(*arguments: str) -> subprocess.CompletedProcess[str]:
    program = path()
    return _answer_of(program, Path(program).stat().st_mtime_ns, arguments)


@functools.cache
def _answer_of(
    program: str, _changed: int, arguments: tuple[str, ...]
) -> subprocess.CompletedProcess[str]:
    try:
        return run_program(f"Starting {LLAMA_SERVER}", [program, *arguments], environment())
    except OSError as error:
        raise UnavailableError(f"{program} does not run: {error.strerror}.") from error


def build() -> Build:
    run = _ask("--version")
    if run.returncode:
        raise UnavailableError(f"{path()} does not run: {failure_of(run)}.")
    return Build.parse(run.stdout + run.stderr)


def refusal(flags: Sequence[str]) -> str | None:
    """This build's objection to the flags, if any.

    Its help also lists flags that were removed, so the flags are tried: it reads them in order,
    and stops at the first bad one or at `--version`.
    """
    run = _ask(*flags, "--version")
    if not run.returncode:
        return None
    errors = [line for line in run.stderr.splitlines() if line.startswith("error")]
    return errors[0] if errors else failure_of(run)


def device() -> str:
    """The first GPU. Libraries such as Accelerate are listed too, with no memory."""
    listed = re.search(r"^ +([A-Za-z]+)\d*: .*\([1-9]\d* MiB", _ask("--list-devices").stdout, re.M)
    return device_name(listed[1]) if listed else CPU
