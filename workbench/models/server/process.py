"""One llama-server of our own, on loopback, which cannot outlive this process."""

import http.client
import json
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of
from workbench.core.progress import progress
from workbench.models.server import program
from workbench.models.session import LLAMA_SERVER

_HOST = "127.0.0.1"
_REWRITTEN = ("-lcd", "--lookup-cache-dynamic")
# macOS cannot ask for a signal when a parent dies. So the shell becomes the server, leaving behind
# a reader of our pipe. However we end, the pipe closes, and the reader kills their process group.
_GUARDED = """
exec 3<&0 </dev/null
(read -r _ <&3; rm -rf "$0"; kill -s KILL 0) &
exec "$@" 3<&-
"""
# b9222 parses each answer as a chat message, and fails if it holds part of a character. This parser
# reads nothing. Builds without the field ignore it.
_NO_PARSER = json.dumps({"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0})
_EVERY_REQUEST = {"return_tokens": True, "id_slot": 0, "chat_parser": _NO_PARSER}


class Completion(NamedTuple):
    tokens: tuple[int, ...]
    ms: float  # by the server's clock, for every token but the first, which comes with the prompt
    drafted: int
    accepted: int


class Server:
    """Starts it with `arguments`, and returns once the model called `name` is loaded."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        self._name, self._key = name, secrets.token_hex()
        with ExitStack() as stack:
            self._waiter = stack.enter_context(ThreadPoolExecutor(1))
            scratch = tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            self._port, self._log = _free_port(), folder / "log"
            command = [program.path(), *_with_copies(arguments, folder)]
            command += ["--host", _HOST, "--port", str(self._port)]
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _GUARDED, str(folder), *command],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    # The key keeps other users and web pages out.
                    env=program.environment() | {"LLAMA_API_KEY": self._key},
                    process_group=0,
                )
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            self._wait_until_loaded()
            self._stack = stack.pop_all()

    @property
    def pid(self) -> int:
        return self._process.pid

    def complete(self, prompt: Sequence[int], most: int, **fields: Any) -> Completion:
        """`fields` are those of its /completion. Requests go to the first slot unless they say."""
        body = _EVERY_REQUEST | {"prompt": list(prompt), "n_predict": most} | fields
        asked = self._waiter.submit(self._exchange, "POST", "/completion", body)
        try:
            if not wait([asked], timeout=1).done:
                with progress(f"Waiting for {LLAMA_SERVER}") as bar:
                    while not wait([asked], timeout=0.25).done:
                        bar.advance(0)
            status, reply = asked.result()
        except (OSError, http.client.HTTPException) as error:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            raise self._failure("stopped while running") from error
        if status != http.client.OK:
            said = reply.decode(errors="replace")[:300]
            raise UnavailableError(f"{LLAMA_SERVER} refused a request to {self._name}: {said}")
        answer = json.loads(reply)
        timings = answer["timings"]
        counts = timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)
        return Completion(tuple(answer["tokens"]), timings["predicted_ms"], *counts)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(self, method: str, route: str, body: object = None) -> tuple[int, bytes]:
        # Unlike urllib, this knows nothing of proxies. Only generation may take any time.
        connection = http.client.HTTPConnection(_HOST, self._port, None if body else 1)
        try:
            headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
            connection.request(method, route, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def _wait_until_loaded(self) -> None:
        with progress(f"Loading {self._name} in {LLAMA_SERVER}") as bar:
            while self._process.poll() is None:
                with suppress(OSError, http.client.HTTPException):
                    if self._exchange("GET", "/health")[0] == http.client.OK:
                        return
                time.sleep(0.02)
                bar.advance(0)
        raise self._failure("could not load")

    def _failure(self, what: str) -> UnavailableError:
        """With the first error in its log, which is usually the cause."""
        log = self._log.read_text(errors="replace") if self._log.exists() else ""
        cause = re.search(r"^(?:[\d.]+ E |.*?(?=error|GGML_ASSERT))(.+)", log, re.M)
        code = self._process.poll()
        ending = subprocess.CompletedProcess(LLAMA_SERVER, code or 0, "", cause[1] if cause else "")
        why = "it no longer answers" if code is None else failure_of(ending)
        return UnavailableError(
            f"{LLAMA_SERVER} {program.build()} {what} {self._name}: {why}. "
            "The model may need more memory than is free, or a newer llama.cpp."
        )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return probe.getsockname()[1]


def _with_copies(arguments: Sequence[str], folder: Path) -> list[str]:
    """The server writes to its dynamic cache, so it gets a copy."""
    return [
        str(shutil.copyfile(argument, folder / "dynamic")) if flag in _REWRITTEN else argument
        for flag, argument in zip(["", *arguments], arguments, strict=False)
    ]
