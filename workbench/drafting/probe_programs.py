"""Compiles and runs the programs of native/probe/, apart from the library that gets timed."""

import contextvars
import functools
import json
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.core import paths, store
from workbench.core.binding import toolchain
from workbench.core.checks import TokenArray
from workbench.core.errors import UnavailableError
from workbench.core.formats import number
from workbench.core.host.fresh import run_program
from workbench.core.host.processor import usable_cpus
from workbench.core.progress import progress
from workbench.drafting.caches.cache import Cache
from workbench.drafting.drafter import readable_by
from workbench.drafting.stages import STAGES

# The stages whose structures can be drawn. The other two have the same ones as a neighbour.
VIEWED = ("nocopy", "outermap", "innervector", "precheck", "tuned")

_COUNTING = ("-include", "probe/count.h")
_SHARED_FOLDERS = ("base", "formats", "formats/native")
# As in probe/program.h.
_TOO_LONG, _TOO_LARGE = 90, 91
_STOPPED_AT_A_LIMIT = (_TOO_LONG, _TOO_LARGE, -signal.SIGXFSZ, -signal.SIGXCPU)
# The runner's watchdog starts in main, so a runner that spins before that is stopped from outside.
_WITH_DEADLINE = ("/bin/sh", "-c", 'ulimit -c 0; ulimit -S -t "$0"; exec "$@"')
_GRACE_SECONDS = 5
_PROBE_SECONDS = 10.0


class CompileError(UnavailableError):
    """The message is the compiler's own."""


class RunError(UnavailableError):
    """A stage crashed or had to be stopped."""

    def __init__(self, cause: str, printed: str, *, crashed: bool) -> None:
        super().__init__(cause)
        self.printed, self.crashed = printed, crashed


def stage_file(stage: str) -> str:
    return f"stages/{STAGES.index(stage)}_{stage}.c"


@functools.cache
def _compiler() -> tuple[list[str], str]:
    """The command, and a key that changes with it and with any of the C."""
    tools = toolchain()
    try:
        command = [*tools["compiler"](), *tools["FLAGS"], "-fPIC", "-fvisibility=hidden"]
    except tools["BuildError"] as error:
        raise UnavailableError(str(error)) from None
    version = subprocess.run([*command, "--version"], capture_output=True).stdout
    probes = [path.read_bytes() for path in sorted((paths.NATIVE / "probe").rglob("*.[ch]"))]
    return command, store.key_of(command, version, tools["source_hash"](), probes)


def build_key() -> str:
    return _compiler()[1]


def compile_c(*arguments: str | Path) -> str:
    """Runs the compiler with the library's flags, and returns its warnings."""
    command = [*_compiler()[0], f"-I{paths.NATIVE}", *map(str, arguments)]
    run = run_program("Compiling", command)
    said = run.stderr.replace(f"{paths.NATIVE}{os.sep}", "").strip()
    if run.returncode:
        raise CompileError(said)
    return said


@functools.cache
def runs_with(*flags: str) -> bool:
    """Whether an empty program ends. On some Macs, one with AddressSanitizer never reaches main."""
    with tempfile.TemporaryDirectory() as name:
        source, program = Path(name, "empty.c"), Path(name, "empty")
        source.write_text("int main(void) { return 0; }\n")
        try:
            compile_c(*flags, source, "-o", program)
            subprocess.run(
                [program],
                capture_output=True,
                env=_environment(),
                timeout=_PROBE_SECONDS,
                check=True,
            )
        except (CompileError, subprocess.SubprocessError):
            return False
    return True


def _environment() -> dict[str, str]:
    return os.environ | {"ASAN_OPTIONS": "detect_leaks=0:abort_on_error=0"}


def _objects(sources: Iterable[str], flags: Sequence[str] = ()) -> list[Path]:
    def one(source: str) -> Path:
        key = store.key_of(build_key(), source, flags)
        arguments = (*flags, "-c", str(paths.NATIVE / source), "-o")
        return store.stored("probe", key, ".o", lambda path: compile_c(*arguments, path))

    names, objects = list(sources), []
    pool = ThreadPoolExecutor(usable_cpus())
    try:
        with progress("Compiling", len(names), "file") as bar:
            for job in [pool.submit(contextvars.copy_context().run, one, name) for name in names]:
                objects.append(job.result())
                bar.advance()
    finally:
        pool.shutdown(cancel_futures=True)
    return objects


def _shared_objects() -> list[Path]:
    files = [path for name in _SHARED_FOLDERS for path in (paths.NATIVE / name).glob("*.c")]
    used = [path for path in files if path.stem not in ("any_format", "constmap_writer", "writer")]
    return _objects(["replay.c", *sorted(str(path.relative_to(paths.NATIVE)) for path in used)])


def _counting_program(main: str) -> Path:
    def link(path: Path) -> None:
        stages = [f"probe/views/{s}.c" if s in VIEWED else stage_file(s) for s in STAGES]
        objects = _objects([main, "probe/program.c", *stages], _COUNTING)
        compile_c(*objects, *_shared_objects(), "-lm", "-o", path)
        path.chmod(0o755)

    key = store.key_of(build_key(), main)
    return store.stored("probe", key, ".program", link, check=lambda p: os.access(p, os.X_OK))


def counter() -> Path:
    """The runner in which every stage counts its work."""
    return _counting_program("probe/runner.c")


def viewer() -> Path:
    return _counting_program("probe/viewer.c")


def race_objects() -> list[Path]:
    """All of an uninstrumented runner but the stage `yours`."""
    own = _objects(["probe/runner.c"], ["-DWITH_YOURS"])
    return [*own, *_objects(["probe/program.c", *map(stage_file, STAGES)]), *_shared_objects()]


@dataclass(frozen=True)
class ReplayPlan:
    """A replay for a runner to play, and how much it may use before it is stopped."""

    ids: TokenArray
    static: Cache | None
    ctx: int = 4096
    draft: int = 8
    seconds: float = 1e6
    megabytes: float = 1e9

    def static_path(self, stage: str) -> str:
        return str(readable_by(stage, self.static).path.resolve()) if self.static else ""

    def play(self, runner: Path, *stages_and_paths: str) -> tuple[dict[str, Any], str]:
        """The runner's answer, and whatever the stage printed."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self.ids.tofile(folder / "tokens")
            limits = map(str, (self.ctx, self.draft, self.seconds, self.megabytes))
            command = [str(runner.resolve()), name, "tokens", *limits, *stages_and_paths]
            command = [*_WITH_DEADLINE, str(math.ceil(self.seconds) + _GRACE_SECONDS), *command]
            began = time.monotonic()
            run = run_program(f"Running {stages_and_paths[0]}", command, _environment())
            printed, answer = _text_of(folder / "printed.txt"), _text_of(folder / "answer.json")
        if run.returncode or not answer:
            crashed = run.returncode not in (0, *_STOPPED_AT_A_LIMIT)
            ending = self._ending(run.returncode, time.monotonic() - began)
            raise RunError(ending, printed or run.stderr, crashed=crashed)
        return json.loads(answer), printed

    def _ending(self, code: int, seconds: float) -> str:
        if code in (_TOO_LONG, -signal.SIGXCPU):
            return (
                f"It was stopped after {number(seconds, 2)} s. Is there a loop that never ends, or "
                f"a wait? The limit is {self.seconds:g} s of processor time, with more for waiting."
            )
        if code == _TOO_LARGE:
            return f"It was stopped at {self.megabytes:,.0f} MB. Is something never freed?"
        if code == -signal.SIGXFSZ:
            return "It was stopped after printing 1 MB. Print less, or only the first few times."
        if code < 0:
            return f"It crashed: {signal.strsignal(-code)}."
        return f"It left the replay early, with exit status {code}."


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""
