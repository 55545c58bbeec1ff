"""One llama-server of our own, on loopback, which cannot outlive this process."""

import http.client
import json
import math
import os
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
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

from workbench.core import store
from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import failure_of
from workbench.core.progress import progress
from workbench.models.server import command as commands
from workbench.models.server.command import ServerCommand
from workbench.models.server.program import CONFIG
from workbench.models.session import CPU, LLAMA_SERVER

_HOST = "127.0.0.1"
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
# A GPU compiles a kernel for each range of batch sizes at its first use.
GPU_WARM_UP = (2, 3, 4, 5, 8, 12, 40)
# The server takes a draft model's confidence among this many of its likeliest tokens.
_DRAFT_TOP_K = 10


class Pass(NamedTuple):
    drafted: int
    accepted: int
    ms: float  # with the drafting before it, and any second pass after a rejection
    start: int  # the tokens that were generated before it
    emitted: int  # one more than it accepted, or two after a second pass

    @classmethod
    def between(cls, then: "Completion", now: "Completion") -> Self:
        counts = now.drafted - then.drafted, now.accepted - then.accepted
        return cls(*counts, now.ms - then.ms, then.generated, now.generated - then.generated)


class Completion(NamedTuple):
    """Times are by the server's own clock."""

    tokens: tuple[int, ...]
    ms: float  # for every token but the first, which comes with the prompt
    drafted: int
    accepted: int
    generated: int = 0
    prompt_read: int = 0
    prompt_cached: int = 0
    prompt_ms: float = 0.0
    passes: tuple[Pass, ...] = ()

    @classmethod
    def of(cls, tokens: Sequence[int], timings: dict[str, Any]) -> Self:
        keys = ["predicted_ms", "draft_n", "draft_n_accepted", "predicted_n"]
        keys += ["prompt_n", "cache_n", "prompt_ms"]
        return cls(tuple(tokens), *(timings.get(key, 0) for key in keys))


class Likeliest(NamedTuple):
    """What the model would have chosen, where it may have been held to another token."""

    written: int
    choice: int
    confidence: float  # as it would be compared with a draft model's p-min

    @classmethod
    def of(cls, said: dict[str, Any]) -> Self:
        first, *others = said["top_logprobs"]
        rest = sum(math.exp(one["logprob"] - first["logprob"]) for one in others)
        return cls(said["id"], first["id"], 1 / (1 + rest))


class Server:
    """Runs the command in private, and returns once the model called `name` is loaded.

    It has a port and a key of its own, and touches none of the files that the command would write.
    Speculation that a config.ini sets is left out, so put it on the line.
    """

    def __init__(self, name: str, command: ServerCommand) -> None:
        self._name, self._key, self._program = name, secrets.token_hex(), command.program
        with ExitStack() as stack:
            self._waiter = stack.enter_context(ThreadPoolExecutor(1))
            scratch = tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            self._port, self._log = _free_port(), folder / "log"
            private = _in_private(command, folder)
            words = [*self._program.words, *private.arguments]
            words += ["--host", _HOST, "--port", str(self._port)]
            # The key keeps other users and web pages out. ggml would start a debugger on aborting.
            ours = {"LLAMA_API_KEY": self._key, "GGML_NO_BACKTRACE": "1"}
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _GUARDED, str(folder), *words],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=private.variables | ours | {"XDG_CONFIG_HOME": str(folder)},
                    process_group=0,
                )
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            self._wait_until_loaded()
            self._stack = stack.pop_all()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def complete(self, prompt: Sequence[int], most: int, **fields: Any) -> Completion:
        """`fields` are those of its /completion. Requests go to the first slot unless they say."""
        body = _EVERY_REQUEST | {"prompt": list(prompt), "n_predict": most} | fields
        reply = json.loads(self._post("/completion", body))
        return Completion.of(reply["tokens"], reply["timings"])

    def trace(self, prompt: Sequence[int], most: int, **fields: Any) -> Completion:
        """`complete`, with its `passes`, which are worked out from the counts sent with each token.

        A stream holds back a token that is part of a character. Such a token is missing from
        `tokens`, and a pass that ends in one is joined to the next, or else left out.
        """
        body = _EVERY_REQUEST | {"prompt": list(prompt), "n_predict": most} | fields
        stream = self._post("/completion", body | {"stream": True, "timings_per_token": True})
        events = [json.loads(line[5:]) for line in stream.split(b"\n") if line.startswith(b"data:")]
        if not events or "timings" not in events[-1]:
            raise self._refusal(stream[-300:])
        sent = [event for event in events if "timings" in event and not event.get("stop")]
        # The clock is read once a pass, so the last token with each reading ends one.
        ends = {e["timings"]["predicted_ms"]: Completion.of((), e["timings"]) for e in sent}
        steps = (Pass.between(then, now) for then, now in pairwise(ends.values()))
        passes = tuple(one for one in steps if not one.drafted or one.emitted <= one.accepted + 2)
        tokens = [token for event in sent for token in event["tokens"]]
        return Completion.of(tokens, events[-1]["timings"])._replace(passes=passes)

    def likeliest(self, prompt: Sequence[int], most: int, **fields: Any) -> list[Likeliest]:
        """For each token that it writes, but for those that leave a character unfinished."""
        body = _EVERY_REQUEST | {"prompt": list(prompt), "n_predict": most} | fields
        reply = json.loads(self._post("/completion", body | {"n_probs": _DRAFT_TOP_K}))
        return [Likeliest.of(said) for said in reply.get("completion_probabilities", ())]

    def tokenize(self, text: str, add_special: bool = False) -> list[int]:
        body = {"content": text, "add_special": add_special, "parse_special": True}
        return json.loads(self._post("/tokenize", body))["tokens"]

    def warm_up(self, token: int) -> None:
        """In the second slot if there is one, so that the drafter of the first has seen nothing."""
        for size in (1,) if self._program.device == CPU else GPU_WARM_UP:
            self.complete([token] * size, 2, id_slot=1, cache_prompt=False, temperature=0)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _post(self, route: str, body: object) -> bytes:
        asked = self._waiter.submit(self._exchange, "POST", route, body)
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
            raise self._refusal(reply[:300])
        return reply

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
            while self.running and not self._is_ready():
                time.sleep(0.02)
                bar.advance(0)
        if not self.running:
            raise self._failure("could not load")
        # It would carry on without its drafter, which would then seem to be of no use.
        log = self._log.read_text(errors="replace")
        if cause := re.search(r"failed to initialize speculative decoding context: (.*)", log):
            raise UnavailableError(f"{LLAMA_SERVER} cannot draft so for {self._name}: {cause[1]}.")

    def _is_ready(self) -> bool:
        try:
            return self._exchange("GET", "/health")[0] == http.client.OK
        except (OSError, http.client.HTTPException):
            return False

    def _refusal(self, reply: bytes) -> UnavailableError:
        said = reply.decode(errors="replace")
        return UnavailableError(f"{LLAMA_SERVER} refused a request to {self._name}: {said}")

    def _failure(self, what: str) -> UnavailableError:
        """With the first error in its log, which is usually the cause."""
        log = self._log.read_text(errors="replace") if self._log.exists() else ""
        cause = re.search(r"^(?:[\d.]+ E |.*?(?=error|GGML_ASSERT))(.+)", log, re.M)
        code = self._process.poll()
        ending = subprocess.CompletedProcess(LLAMA_SERVER, code or 0, "", cause[1] if cause else "")
        why = "it no longer answers" if code is None else failure_of(ending)
        return UnavailableError(
            f"{LLAMA_SERVER} {self._program.build} {what} {self._name}: {why}. "
            "The model may need more memory than is free, or a newer llama.cpp."
        )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return probe.getsockname()[1]


def _in_private(command: ServerCommand, folder: Path) -> ServerCommand:
    """The command without its private flags. Its config.ini and dynamic cache go in `folder`."""
    for flag in command.configured(commands.SYSTEM_CONFIG):
        if flag.speculates or (flag.is_private and flag.name not in ("--host", "--port")):
            raise UnavailableError(
                f"{commands.SYSTEM_CONFIG} sets {flag.name} for every server, so none can be "
                f"measured apart from yours. Move that line to {command.user_config}."
            )
    configured = command.configured(command.user_config)
    kept = [flag.typed[0] for flag in configured if not (flag.is_private or flag.speculates)]
    (folder / CONFIG).parent.mkdir()
    (folder / CONFIG).write_text("\n".join(kept))
    command = command.without(lambda flag: flag.is_private)
    if dynamic := command.value("--lookup-cache-dynamic"):
        with store.reading(Path(dynamic)):
            if os.path.exists(dynamic):  # noqa: PTH110
                shutil.copyfile(dynamic, folder / "dynamic")
        command = command.with_flags("-lcd", str(folder / "dynamic"))
    # It would otherwise ask the hub, and might fetch a newer file than the one that we read.
    fetches = command.value("--hf-repo") or command.value("--spec-draft-hf")
    return command.with_flags("--offline") if fetches else command
