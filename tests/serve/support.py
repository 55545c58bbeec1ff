"""Finds the patched server, and runs it as a user does."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import pytest

from workbench.core import store
from workbench.serve import build

# Read on import, before the tests are given a cache folder of their own.
_USERS_CACHE, _PROGRAM = store.cache_dir(), build.built()


def patched_server():
    """The test skips unless `workbench serve --prepare` has built today's drafter."""
    return _PROGRAM or pytest.skip("run `workbench serve --prepare` first")


def start(*arguments, **options):
    patched_server()
    command = [sys.executable, "-m", "workbench", "serve", *map(str, arguments)]
    environment = os.environ | {"WORKBENCH_CACHE": str(_USERS_CACHE), "XDG_CONFIG_HOME": os.devnull}
    return subprocess.Popen(command, env=environment, **options)


class Client:
    def __init__(self, process, port, log):
        self.process, self.port, self._log = process, port, log

    @contextmanager
    def asking(self, route, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST" if body else "GET", route, body and json.dumps(body))
            yield connection.getresponse()

    def ask(self, route, body=None):
        with self.asking(route, body) as response:
            reply = json.load(response)
        assert response.status == 200, reply
        return reply

    def complete(self, prompt, most, **fields):
        usual = {"temperature": 0, "return_tokens": True, "cache_prompt": False}
        return self.ask("/completion", {"prompt": prompt, "n_predict": most} | usual | fields)

    def held_to(self, prompt, answer, **fields):
        grammar = "root ::= " + " ".join(f"<[{token}]>" for token in answer)
        return self.complete([*prompt], len(answer), grammar=grammar, **fields)

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def drafts(self):
        """Of every step so far. It needs --verbose, and the log is whole once the server ends."""
        steps = re.findall(r"adaptive step: seq_id = \d+, draft = (\[.*\])", self.log)
        return [json.loads(draft) for draft in steps]


@contextmanager
def serving(folder, *arguments, ours=()):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / f"{port}.log"
    words = *ours, "--", "--host", "127.0.0.1", "--port", port, "-t", 1, *arguments
    with log.open("wb") as output, start(*words, stdout=output, stderr=output) as process:
        client = Client(process, port, log)
        try:
            while not _is_ready(client):
                assert process.poll() is None, client.log[-3000:]
                time.sleep(0.05)
            yield client
        finally:
            process.terminate()


def _is_ready(client):
    with suppress(OSError), client.asking("/health") as response:
        return response.status == 200
    return False
