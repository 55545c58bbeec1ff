"""Runs a function in a new Python, where its peak memory is its own and a crash is not ours."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from workbench.core import errors, paths
from workbench.core.host.probes import fields, text_of
from workbench.core.progress import progress

Result = TypeVar("Result")


class CrashError(errors.UnavailableError):
    """The other process died without an answer."""


def peak_bytes(*, of_children: bool = False) -> int:
    """The most memory that this process, or any child that has ended, has had resident."""
    # On Linux ru_maxrss starts from the parent's, and is in kilobytes. On macOS it is in bytes.
    if not of_children and (own := fields(text_of(Path("/proc/self/status"))).get("VmHWM")):
        return int(own.split()[0]) * 1024
    whose = resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF
    peak = resource.getrusage(whose).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def in_fresh_process(label: str, function: Callable[..., Result], *arguments: object) -> Result:
    """Calls a module's function there. Arguments and result are JSON; paths arrive as strings."""
    request = json.dumps([function.__module__, function.__name__, arguments], default=os.fspath)
    search = filter(None, [str(paths.PACKAGE.parent), os.environ.get("PYTHONPATH")])
    # ggml would otherwise start a debugger when it aborts.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(search), "GGML_NO_BACKTRACE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        command = [sys.executable, "-P", "-m", __name__, request, str(answer)]
        run = run_program(label, command, environment)
        if not answer.exists():
            raise CrashError(f"{label} failed: {failure_of(run)}.")
        outcome = json.loads(answer.read_text())
    if "error" in outcome:
        raise getattr(errors, outcome["error"], errors.UnavailableError)(outcome["message"])
    return outcome["value"]


def run_program(
    label: str, command: list[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run`, but a stop button can end it as well as Ctrl-C."""
    with (
        progress(label) as bar,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env=environment,
        ) as process,
    ):
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    out, err = process.communicate(timeout=0.25)
                    return subprocess.CompletedProcess(command, process.returncode, out, err)
                bar.advance(0)
        except BaseException:
            process.kill()
            process.wait()
            raise


def failure_of(run: subprocess.CompletedProcess[str]) -> str:
    """How a program ended, with its last words."""
    ending = signal.strsignal(-run.returncode) if run.returncode < 0 else f"exit {run.returncode}"
    last = run.stderr.strip().rsplit("\n", 1)[-1]
    return f"{last[-200:]} ({ending})" if last else str(ending)


def _serve(request: str, answer: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    module, name, arguments = json.loads(request)
    try:
        outcome = {"value": getattr(import_module(module), name)(*arguments)}
    except errors.WorkbenchError as error:
        outcome = {"error": type(error).__name__, "message": str(error)}
    Path(answer).write_text(json.dumps(outcome))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
