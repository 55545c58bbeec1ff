"""Times the advice on an agent's log of 30 calls and of 300, and saves the result.

Run `python -m data.make.log_loading [ROUNDS]`. Each timing has a process of its own.
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workbench as wb
from data.make.figures_page import as_toml
from workbench.core import paths
from workbench.text.stdlib import stdlib_files

SHORT, LONG = 30, 300
RESULT = paths.DATA / "recorded/benchmarks/35-logs.toml"
_RESULT_BYTES, _CALLS_A_TASK = 2048, 25
METHOD = """\
A made-up agent reads Python's library in results of 2 KB, thinks, and edits lines that it has read.
`wb.advise` reads its log and replays every drafter, with the default tokenizer and the curve
`m2-ultra-7b`. The proxy's log repeats the history in every call. The template drops past reasoning,
so no prompt is simply the last one continued. Times are medians of {rounds} interleaved rounds,
in a process that has already given advice on 2 calls. Starting it takes {start:.1f} s more."""


def exchanges(calls: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """What is said before each answer, and the answer, as Anthropic's blocks."""
    chance = random.Random(0)
    source = "".join(path.read_text("utf-8") for path in stdlib_files()[0][:120])
    said: list[Any] = []
    for call in range(calls):
        if call % _CALLS_A_TASK == 0:
            said.append({"type": "text", "text": f"Now tidy part {call // _CALLS_A_TASK}."})
        result = source[call * _RESULT_BYTES :][:_RESULT_BYTES]
        seen = source[max(call - 3, 0) * _RESULT_BYTES : call * _RESULT_BYTES] or "pass"
        old = seen[chance.randrange(len(seen)) :][:120]
        thought = " ".join(chance.choices(seen.split(), k=25))
        edit = {"path": f"part_{call}.py", "old": old, "new": old.replace("self", "this")}
        answer = [
            {"type": "thinking", "thinking": thought},
            {"type": "text", "text": f"I will change part {call}, and then read on."},
            {"type": "tool_use", "id": f"call_{call}", "name": "edit", "input": edit},
        ]
        yield said, answer
        said = [{"type": "tool_result", "tool_use_id": f"call_{call}", "content": result}]


def claude_code(calls: int) -> Iterator[dict[str, Any]]:
    parent = None
    for number, exchange in enumerate(exchanges(calls)):
        for role, content in zip(("user", "assistant"), exchange, strict=True):
            uuid, message = f"{role}-{number}", {"role": role, "content": content}
            yield {"type": role, "uuid": uuid, "parentUuid": parent, "message": message}
            parent = uuid


def proxy(calls: int) -> Iterator[dict[str, Any]]:
    history = []
    for said, answer in exchanges(calls):
        history.append({"role": "user", "content": said})
        reply = {"role": "assistant", "content": answer}
        yield {"request": {"messages": history}, "response": reply}
        history.append(reply)


LOGS = {"Claude Code": claude_code, "A proxy": proxy}


def write(path: Path, name: str, calls: int) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in LOGS[name](calls))
    return path


def timed(first: str, log: str) -> None:
    """Prints the seconds that the second log takes, its answers, and the process's peak in MB."""
    wb.advise(first, curve="m2-ultra-7b")
    start = time.perf_counter()
    answers = wb.advise(log, curve="m2-ultra-7b").reading.logged_answers
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps([seconds, answers, peak / (1e6 if sys.platform == "darwin" else 1e3)]))


def main(rounds: int) -> None:
    runs: dict[tuple[str, int], list[list[float]]] = {}
    starts = []
    with tempfile.TemporaryDirectory() as folder:
        first = write(Path(folder, "first.jsonl"), "A proxy", 2)
        cases = [(name, calls) for name in LOGS for calls in (SHORT, LONG)]
        logs = {case: write(Path(folder, f"{at}.jsonl"), *case) for at, case in enumerate(cases)}
        sizes = {case: log.stat().st_size for case, log in logs.items()}
        for case in cases * rounds:
            command = [sys.executable, "-m", "data.make.log_loading", str(first), str(logs[case])]
            start = time.perf_counter()
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            seconds, answers, peak = json.loads(output)
            assert answers == case[1]
            starts.append(time.perf_counter() - start - seconds)
            runs.setdefault(case, []).append([seconds, peak])
    table = [["Log", "Its size", f"{SHORT} calls", f"{LONG} calls", "Ratio", "Peak memory"]]
    for name in LOGS:
        short, long = (statistics.median(s for s, _ in runs[name, n]) for n in (SHORT, LONG))
        peak = max(megabytes for _, megabytes in runs[name, LONG])
        times = [f"{short:.2f} s", f"{long:.1f} s", f"{long / short:.0f}×"]
        table.append([name, f"{sizes[name, LONG] / 1e6:.1f} MB", *times, f"{peak:.0f} MB"])
    fields = {
        "title": "An agent's log",
        "machine": "A shared virtual machine with two Intel Xeon cores",
        "command": "python -m data.make.log_loading",
        "method": METHOD.format(rounds=rounds, start=statistics.median(starts)),
        "table": table,
    }
    RESULT.write_text(as_toml(fields), "utf-8")
    print(RESULT.read_text("utf-8"))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        timed(*sys.argv[1:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 3)
