"""What can be asked of a llama-server without loading a model."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of, run_program
from workbench.models.heads import Draft
from workbench.models.server import flags
from workbench.models.session import CPU, LLAMA_SERVER, device_name

CONFIG = Path("llama.cpp/config.ini")  # in /etc, and in the user's folder of settings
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


@dataclass(frozen=True)
class Program:
    """`name` is a path, or is looked for on PATH. Its answers are kept until its file changes."""

    name: str = LLAMA_SERVER
    subcommand: tuple[str, ...] = ()  # as in `llama serve`
    assigned: tuple[str, ...] = ()  # any NAME=value that it needs to start, such as a library path

    @property
    def is_here(self) -> bool:
        return shutil.which(self.name) is not None

    @property
    def words(self) -> list[str]:
        """That start it. macOS drops a library path on the way through a shell, but not `env`."""
        before = ["env", *self.assigned] if self.assigned else []
        return [*before, self.path, *self.subcommand]

    @property
    def path(self) -> str:
        if found := shutil.which(self.name):
            return found
        if os.sep in self.name:
            raise UnavailableError(f"There is no program at {self.name}. Check the path.")
        raise UnavailableError(f"{self.name} is not on PATH; on a Mac, `brew install llama.cpp`.")

    @property
    def build(self) -> Build:
        run = self._ask("--version")
        if run.returncode:
            raise UnavailableError(f"{self.path} does not run: {failure_of(run)}.")
        return Build.parse(run.stdout + run.stderr)

    @property
    def help(self) -> str:
        return self._ask("--help").stdout

    @property
    def types(self) -> frozenset[str]:
        """What its `--spec-type` takes."""
        listed = re.search(r"^--spec-type +\[?(\S+?)\]?$", self.help, re.M)
        return frozenset(re.split("[,|]", listed[1]) if listed else ())

    def runs(self, draft: Draft) -> bool:
        # b9222 takes every file after -md for a whole model.
        needs_newer = draft.is_head and draft.path and self.build.up_to_b9222
        return draft.kind in self.types and not needs_newer

    def refusal(self, words: Sequence[str]) -> str | None:
        """This build's objection to the flags, if any.

        Its help also lists flags that were removed, so the flags are tried: it reads them in order,
        and stops at the first bad one or at `--version`.
        """
        run = self._ask(*flags.without(words, lambda flag: flag.is_private), "--version")
        if not run.returncode:
            return None
        errors = [line for line in run.stderr.splitlines() if line.startswith("error")]
        return errors[0] if errors else failure_of(run)

    def accepts(self, line: str) -> bool:
        """Whether it takes these flags, such as a drafter's `server_flags`."""
        return self.refusal(shlex.split(line)) is None

    @property
    def reads_config(self) -> bool:
        return _reads_config(self._identity)

    @property
    def device(self) -> str:
        return self._gpus[0][0] if self._gpus else CPU

    @property
    def gpu_bytes(self) -> int:
        """What its GPUs can hold together, or 0 if it has none."""
        return sum(size for name, size in self._gpus if name == self.device)

    @property
    def _gpus(self) -> list[tuple[str, int]]:
        """Libraries such as Accelerate are listed too, with no memory."""
        pattern = r"^ +([A-Za-z]+)\d*: .*\(([1-9]\d*) MiB"
        listed = re.findall(pattern, self._ask("--list-devices").stdout, re.M)
        return [(device_name(name), int(mib) << 20) for name, mib in listed]

    @property
    def _identity(self) -> "_Identity":
        return _Identity(tuple(self.words), Path(self.path).stat().st_mtime_ns)

    def _ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return _answer_of(self._identity, arguments, os.devnull)


def environment() -> dict[str, str]:
    """Ours, without what would give llama.cpp settings of its own, such as a type of drafter."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    # Recent builds read their config.ini there, and ggml starts a debugger when it aborts.
    return kept | {"XDG_CONFIG_HOME": os.devnull, "GGML_NO_BACKTRACE": "1"}


class _Identity(NamedTuple):
    words: tuple[str, ...]
    changed: int


@functools.cache
def _answer_of(
    program: _Identity, arguments: tuple[str, ...], settings: str
) -> subprocess.CompletedProcess[str]:
    variables = environment() | {"XDG_CONFIG_HOME": settings}
    try:
        return run_program(f"Starting {LLAMA_SERVER}", [*program.words, *arguments], variables)
    except OSError as error:
        raise UnavailableError(f"{program.words[0]} does not run: {error.strerror}.") from error


@functools.cache
def _reads_config(program: _Identity) -> bool:
    """Only a build that reads config.ini minds a broken one."""
    with tempfile.TemporaryDirectory() as folder:
        (config := folder / CONFIG).parent.mkdir()
        config.write_text("[")
        return _answer_of(program, ("--version",), folder).returncode != 0
