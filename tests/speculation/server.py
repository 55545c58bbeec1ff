"""A llama-server of our own, on loopback."""

import json
import shlex
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

from workbench.speculation.requests import Request

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def llama_server(program, model, flags):
    """Yields `complete(prompt, max_tokens, banned) -> (transcript, drafted, accepted)`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [program, "-m", model.path, "--host", "127.0.0.1", "--port", str(port)]
    command += ["-t", "1", "-np", "1", "-c", "1024", "--no-warmup", *shlex.split(flags)]

    def complete(prompt, max_tokens, banned=()):
        body = {"prompt": list(prompt), "n_predict": max_tokens, "temperature": 0}
        body |= {"return_tokens": True, "cache_prompt": False}
        body["logit_bias"] = [[token, False] for token in banned]
        with _DIRECT.open(f"{address}/completion", json.dumps(body).encode(), 600) as response:
            answer = json.load(response)
        transcript = Request(tuple(prompt), max_tokens, answer=tuple(answer["tokens"]))
        timings = answer["timings"]
        return transcript, timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_until_ready(server, address)
            yield complete
        finally:
            server.kill()


def _wait_until_ready(server, address):
    deadline = time.monotonic() + 600
    while server.poll() is None and time.monotonic() < deadline:
        try:
            _DIRECT.open(f"{address}/health", timeout=60).close()
            return
        except OSError:
            time.sleep(0.05)
    raise AssertionError(f"llama-server did not start (exit code {server.poll()})")
