"""Times `workbench serve` against the same build's stock types, by the server's own clock.

    python -m data.make.serve_study STUDY MODEL ANSWERS FOLDER [OPTIONS]
    python -m data.make.serve_study report

STUDY is `read` and then `single`, for one client; `crowd`, for four; or `memory` or `start`.
ANSWERS holds Spec-Bench's `spec-bench-question.jsonl` (hemingkx/Spec-Bench at fd2c1cd7) and
SWE-agent's demonstration `tool-use.traj` (SWE-agent/SWE-agent at 3ea751c0). Each prompt is read
once, and the model's state after it is kept in FOLDER for every server to start from. Rows are
added to data/recorded/serve.csv, and a study that ran out of `--seconds` goes on from there.
"""

import argparse
import csv
import http.client
import json
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import psutil

import workbench as wb
from data.make.public_answers import is_unseen
from workbench.core import paths
from workbench.serve import build

ROWS = paths.DATA / "recorded" / "serve.csv"
SHORT_KINDS = ("conversation", "translation", "qa", "math_reasoning")
WITH_DRAFT_MODEL = "adaptive,draft-simple"
_LAST_OF_MT_BENCH, _AGENT_CALLS = 160, 6
# In characters. Reading long prompts would take most of the time on a CPU.
_LONGEST_TEXT = {"summarization": 2000, "rag": 2900}


class Prompt(NamedTuple):
    kind: str
    name: str
    messages: list[dict[str, str]]


def prompts(answers: Path, each: int) -> list[Prompt]:
    """The first of each kind, with the kinds in turn. MT-Bench gives only what fitting left out."""
    kinds: dict[str, list[Prompt]] = {}
    for row in map(json.loads, (answers / "spec-bench-question.jsonl").read_bytes().splitlines()):
        number, text = row["question_id"], row["turns"][0]
        kind = "conversation" if number <= _LAST_OF_MT_BENCH else row["category"]
        short = len(text) <= _LONGEST_TEXT.get(kind, len(text))
        if short and (kind != "conversation" or is_unseen(number)):
            asked = [{"role": "user", "content": text}]
            kinds.setdefault(kind, []).append(Prompt(kind, str(number), asked))
    kinds["conversation"] = kinds["conversation"][:: max(1, len(kinds["conversation"]) // each)]
    columns = [*(found[:each] for found in kinds.values()), _agents_calls(answers)]
    return [one for row in zip_longest(*columns) for one in row if one]


def _agents_calls(answers: Path) -> list[Prompt]:
    """SmolLM2's template has no tools, so calls and their results are written as text."""
    calls, said = [], []
    for message in json.loads((answers / "tool-use.traj").read_bytes())["history"]:
        if message["role"] == "assistant":
            calls.append(Prompt("agent", f"call-{len(calls)}", [*said]))
        made = (json.dumps(call["function"]) for call in message.get("tool_calls", []))
        role = "user" if message["role"] == "tool" else message["role"]
        said.append({"role": role, "content": "\n".join([message["content"], *made])})
    return calls[:_AGENT_CALLS]


class Served(NamedTuple):
    pid: int
    port: int

    def ask(self, route: str, **body: Any) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST" if body else "GET", route, json.dumps(body) if body else None)
            reply = json.load(connection.getresponse())
        if "error" in reply:
            raise ConnectionError(reply["error"])
        return reply

    def tokens(self, prompt: Prompt) -> list[int]:
        text = self.ask("/apply-template", messages=prompt.messages)["prompt"]
        return self.ask("/tokenize", content=text, add_special=True)["tokens"]


@contextmanager
def served(
    given: argparse.Namespace, flags: str, command: list[str] | None = None
) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [
        *(command or [given.program or build.prepare()]),
        "-m",
        given.model,
        "--port",
        str(port),
        "-c",
        "4096",
    ]
    words += ["--cache-ram", "0", "--slot-save-path", given.folder, *shlex.split(flags)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server, ready = Served(process.pid, port), False
            while not ready:
                if process.poll() is not None:
                    sys.exit(f"It stopped: {shlex.join(map(str, words))}")
                time.sleep(0.05)
                with suppress(OSError):
                    ready = server.ask("/health")
            yield server
        finally:
            process.kill()


def arms(given: argparse.Namespace) -> dict[str, str]:
    """Each server's flags, by its name in the table."""
    found = {"none": "", "adaptive": "--spec-type adaptive"}
    for name in given.stock:
        family, *values = name.split()
        settings = {key: int(value) for key, value in (pair.split("=") for pair in values)}
        found[name] = wb.drafter(family, **settings).server_flags
    if draft := _draft_model(given):
        found[WITH_DRAFT_MODEL] = f"{draft} --spec-type adaptive"
        found |= {f"draft-simple {n}": f"{draft} --spec-draft-n-max {n}" for n in given.lengths}
    return found | {"control": ""}


def _draft_model(given: argparse.Namespace) -> str:
    return f"-md {shlex.quote(given.draft)} --spec-type draft-simple" if given.draft else ""


def _state_file(given: argparse.Namespace, prompt: Prompt) -> str:
    return f"{given.model.stem}-{prompt.name}"


def read_prompts(given: argparse.Namespace) -> None:
    with served(given, f"-np 1 {_draft_model(given)}") as reader:
        for prompt in sorted(prompts(given.answers, given.each), key=lambda one: one.kind):
            if time.monotonic() > given.deadline:
                sys.exit("Out of time; run it again.")
            if not (given.folder / _state_file(given, prompt)).exists():
                reader.ask("/completion", prompt=reader.tokens(prompt), n_predict=1)
                reader.ask("/slots/0?action=save", filename=_state_file(given, prompt))


def _answer(server: Served, asked: list[Prompt], given: argparse.Namespace) -> list[Any]:
    if given.study != "crowd":
        server.ask("/slots/0?action=restore", filename=_state_file(given, asked[0]))
    fields = {"n_predict": given.tokens, "temperature": given.temperature, "seed": 1}
    texts = [server.tokens(one) for one in asked]
    with ThreadPoolExecutor(len(asked)) as pool:
        replies = pool.map(
            lambda text: server.ask("/completion", prompt=text, return_tokens=True, **fields), texts
        )
        return [reply | {"asked": text} for reply, text in zip(replies, texts, strict=True)]


def _requests(given: argparse.Namespace) -> list[list[Prompt]]:
    every = prompts(given.answers, given.each)
    if given.study != "crowd":
        return [[one] for one in every[given.first :: given.every]]
    short = [one for one in every if one.kind in SHORT_KINDS]
    return [short[at : at + 4] for at in range(0, len(short), 4)]


def compare(given: argparse.Namespace) -> None:
    """New servers, with no warm-up. They take turns at each request, and none gets one twice."""
    about = {"study": given.study, "model": given.model.stem, "temperature": given.temperature}
    done = set(pl.read_csv(given.rows).filter(**about)["repeat"]) if given.rows.exists() else set()
    about["machine"] = wb.machine()["label"]
    slots = "" if given.study == "crowd" else "-np 1"
    with ExitStack() as stack:
        servers = [
            (name, stack.enter_context(served(given, f"{slots} {flags}")))
            for name, flags in arms(given).items()
        ]
        for at, asked in enumerate(_requests(given)):
            number = at + round(1000 * given.temperature)
            if number in done:
                continue
            if time.monotonic() > given.deadline:
                sys.exit(f"Out of time before request {at}; run it again.")
            rows, first = [], at % len(servers)
            for name, server in servers[first:] + servers[:first]:
                replies = _answer(server, asked, given)
                kind = asked[0].kind if len(asked) == 1 else "four at once"
                rows.append(about | {"workload": kind, "drafter": name, "repeat": number})
                rows[-1] |= _counts(replies)
                if name == "none" and given.study == "single":  # to replay other settings on
                    kept = given.folder / f"{given.model.stem}-{number}.json"
                    kept.write_text(json.dumps([kind, replies[0]["asked"], replies[0]["tokens"]]))
            _append(given.rows, rows)


def _counts(replies: list[Any]) -> dict[str, float]:
    def total(key: str) -> float:
        return sum(reply["timings"].get(key, 0) for reply in replies)

    tokens, ms = total("predicted_n") - len(replies), total("predicted_ms")
    counts = {"tokens": tokens, "drafted": total("draft_n"), "accepted": total("draft_n_accepted")}
    return counts | {"ms": round(ms, 1), "tokens_per_s": round(1000 * tokens / max(ms, 1e-3), 2)}


def _append(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)


def memory(given: argparse.Namespace) -> None:
    """Resident megabytes over 2,000 requests. The model matters little, so give a tiny one."""
    lines = (given.answers / "spec-bench-question.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["turns"][0][:600] for line in lines]
    for flags in ("--spec-type none", "--spec-type adaptive"):
        with served(given, f"-t 1 {flags}") as server:
            sizes = {}
            for at in range(1, 2001):
                text = f"{at} {texts[at % len(texts)]}"
                server.ask("/completion", prompt=text, n_predict=given.tokens, grammar=_PLAIN_TEXT)
                if at % 250 == 0:
                    sizes[at] = round(psutil.Process(server.pid).memory_info().rss / 1e6, 1)
            print(flags, sizes)


_PLAIN_TEXT = "root ::= [ -~]+"


def start(given: argparse.Namespace) -> None:
    """Seconds until it is ready, through our command and as the bare program, in turns."""
    ways = {"workbench serve": [sys.executable, "-m", "workbench", "serve", "--"], "bare": None}
    for name, command in [*ways.items()] * 5:
        began = time.monotonic()
        with served(given, "", command):
            print(f"{name}: {time.monotonic() - began:.2f} s")


def ratio(rows: pl.DataFrame, top: str, bottom: str) -> str:
    """Of all tokens over all time, with a 95% interval from resampling the requests."""
    one, other = (
        rows.filter(drafter=name).sort("repeat")["tokens", "ms"].to_numpy()
        for name in (top, bottom)
    )
    draws = np.random.default_rng(0).integers(len(one), size=(2000, len(one)))
    draws[0] = np.arange(len(one))
    speeds = [np.divide(*arm[draws].sum(axis=1).T) for arm in (one, other)]
    ratios = speeds[0] / speeds[1]
    low, high = np.percentile(ratios, [2.5, 97.5])
    return f"{ratios[0]:.2f}× ({low:.2f} to {high:.2f})"


def report(path: Path) -> None:
    for (study, model), rows in pl.read_csv(path).group_by("study", "model", maintain_order=True):
        names = rows["drafter"].unique(maintain_order=True).to_list()
        fixed = [name for name in names if name.startswith("draft-simple")]
        others = [name for name in names if name not in (*fixed, "adaptive", WITH_DRAFT_MODEL)]
        pairs = [("control", "none") if one == "control" else ("adaptive", one) for one in others]
        pairs += [(WITH_DRAFT_MODEL, name) for name in [*fixed, "none"] if fixed]
        parts = {"all": rows} | {
            f"{column} {value}": part
            for column in ("temperature", "workload")
            for (value,), part in rows.group_by(column, maintain_order=True)
        }
        for label, part in parts.items():
            counts = part.filter(drafter="adaptive").select(pl.len(), pl.sum("tokens")).row(0)
            print(f"{study}, {model}, {label}: {counts[0]} requests, {counts[1]} tokens")
            for top, bottom in pairs:
                print(f"    {top} / {bottom}: {ratio(part, top, bottom)}")


def main() -> None:
    studies = {"read": read_prompts, "memory": memory, "start": start}
    studies |= dict.fromkeys(("single", "crowd"), compare)
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("study", choices=[*studies, "report"])
    for name in ("model", "answers", "folder"):
        parser.add_argument(name, type=Path, nargs="?")
    parser.add_argument("--stock", action="append", default=[], help="as 'ngram-simple n=3 m=3'")
    parser.add_argument("--draft", help="a draft model; give it to `read` too")
    parser.add_argument("--lengths", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--each", type=int, default=6, help="prompts of each kind")
    parser.add_argument("--every", type=int, default=1, help="2 takes every other prompt")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1e9)
    parser.add_argument("--rows", type=Path, default=ROWS)
    parser.add_argument("--program", help="a patched llama-server, in place of the built one")
    given = parser.parse_args()
    given.deadline = time.monotonic() + given.seconds
    if given.study == "report":
        report(given.rows)
    else:
        studies[given.study](given)


if __name__ == "__main__":
    main()
