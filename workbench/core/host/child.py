"""A child process that stays, and answers on its output what it is asked on its input."""

import os
import subprocess
import weakref
from contextlib import suppress
from pathlib import Path


class Child:
    """It ends on `stop()`, when this object goes, or when our end of its input closes."""

    def __init__(self, *command: str | Path, stderr: int = subprocess.DEVNULL) -> None:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"GGML_NO_BACKTRACE": "1"},
            start_new_session=True,  # A Ctrl-C meant for other work must not end it.
        )
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self.stop = weakref.finalize(self, _stop, process)

    def send(self, request: bytes) -> None:
        """If the child has ended, that shows when its answer is read."""
        with suppress(BrokenPipeError, ValueError):
            self._input.write(request)
            self._input.flush()

    def read(self, size: int) -> bytes:
        if len(data := self._output.read(size)) < size:
            raise EOFError
        return data

    def read_line(self) -> str:
        """Empty once the child has ended."""
        return "" if self._output.closed else self._output.readline().decode(errors="replace")


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()
