"""How fast the replay is: `python -m data.make.replay_study LOG TOKENIZER FIRST_RELEASE [ROUNDS]`.

LOG holds real answers, and FIRST_RELEASE is a compiled checkout of 3782ac8. Every run has a
process of its own. The figures go to data/recorded/benchmarks/32-replay.toml.
"""

import dataclasses
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from data.make.figures_page import as_toml
from workbench.chats import workloads
from workbench.chats.requests import Request
from workbench.core import paths
from workbench.core.host.describe import machine
from workbench.core.statistics import centre, ratio, take_turns
from workbench.models.curve import VerifyCurve
from workbench.speculation.runs import recording
from workbench.text.tokenizers import tokenizer

CURVE, TOKENS, LARGE = "m2-ultra-7b", 31_000, (250_000, 1_000_000)
OUTPUT = paths.DATA / "recorded" / "benchmarks" / "32-replay.toml"

_BEFORE = """
import dataclasses, json, resource, sys, time
import polars as pl
from workbench.models.curve import VerifyCurve
from workbench.chats.requests import Request
with open(sys.argv[1]) as lines:
    given = json.loads(next(lines))
    curve = VerifyCurve.of(given["curve"])
    requests = [Request(tuple(p), len(a), answer=tuple(a)) for p, a in map(json.loads, lines)]
COUNTS = ["tokens", "steps", "drafting_steps", "drafted", "accepted"]
"""
_FIRST_RELEASE = """
from workbench.speculation.candidates import FAMILIES, candidates
from workbench.speculation.kinds import Surroundings
from workbench.speculation.simulate import predict
tried = candidates(FAMILIES, curve, None, shared=False, longest=10**6)
def replay():
    return pl.DataFrame([predict(requests, one, Surroundings(curve)) for one in tried])
"""
_NOW = """
from workbench import Limits, drafter
from workbench.speculation.advisor.candidates import FAMILIES, candidates
from workbench.speculation.drafters.drafter_type import TargetModel
from workbench.speculation.runs.simulate import score
tried = [
    drafter(name, **{k: Limits(**v) if isinstance(v, dict) else v for k, v in settings.items()})
    for name, settings in given["grid"]
] or candidates(FAMILIES, curve, None, shared=False, longest=10**6, server=True)
def replay():
    rows = score(requests, tried, TargetModel(curve))
    return rows.group_by("candidate").agg(pl.col(COUNTS).sum()).sort("candidate")
"""
_AFTER = """
wall, cpu = time.perf_counter(), time.process_time()
counts = replay().select(COUNTS).rows()
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
grid = [(one.name, one.settings) for one in tried]
found = {"wall": wall, "cpu": cpu, "peak": peak, "counts": counts, "grid": grid}
print(json.dumps(found, default=dataclasses.asdict))
"""
_SUFFIX = """
import json, sys, time, psutil, workbench
tokens, suffix, process = json.load(sys.stdin), workbench.drafter("suffix"), psutil.Process()
suffix.append(0)
cpu, held = time.process_time(), process.memory_info().rss
suffix.append(tokens)
cpu, held = time.process_time() - cpu, process.memory_info().rss - held
print(f"{1e6 * cpu / len(tokens):.2g} µs and {held / len(tokens):.0f} bytes", end="")
"""


def run(requests: list[Request], grid: list[Any], release: Path | None = None) -> dict[str, Any]:
    """One replay of `grid`, or with an empty one of all that the advisor tries."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps({"curve": VerifyCurve.of(CURVE).pass_ms[0], "grid": grid}), file=file)
        for one in requests:
            print(json.dumps([list(one.prompt), one.answer]), file=file, flush=True)
        program = _BEFORE + (_FIRST_RELEASE if release else _NOW) + _AFTER
        # Through a shell, since on Linux a child's peak memory starts at its parent's.
        command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", program, file.name]
        return json.loads(subprocess.check_output(command, cwd=release))


def sized(requests: list[Request], tokens: int) -> list[Request]:
    """Evenly spaced requests, or the log over and over with other ids, so that no copy repeats."""
    stride = max(1, sum(len(one.answer) for one in requests) // tokens)
    spaced = [one for first in range(stride) for one in requests[first::stride]]
    chosen: list[Request] = []
    for at, one in enumerate(itertools.cycle(spaced)):
        prompt, answer = (
            tuple((np.asarray(part) ^ 37 * (at // len(spaced))).tolist())
            for part in (one.prompt, one.answer)
        )
        chosen.append(dataclasses.replace(one, prompt=prompt, answer=answer))
        if (tokens := tokens - len(answer)) <= 0:
            break
    return chosen


def _row(name: str, requests: list[Request], runs: list[dict[str, Any]]) -> list[str]:
    wall, cpu, peak = (centre([one[key] for one in runs]) for key in ("wall", "cpu", "peak"))
    sizes = f"{len(runs[0]['grid']):,}", f"{sum(len(one.answer) for one in requests):,}"
    return [name, *sizes, f"{wall:.1f} s", f"{cpu:.1f} s", f"{peak / 1e6:.0f} MB"]


def study(log: str, vocabulary: str, release: str, rounds: str = "3") -> None:
    def no_model(_: int) -> Any:
        sys.exit("Give a log in which every prompt has its answer.")

    logged = list(recording.record(workloads.load(log), tokenizer(vocabulary), 2, no_model))
    small = sized(logged, TOKENS)
    grid = run([Request((0,), 1, answer=(0,))], [], Path(release))["grid"]
    arms = {
        "In Python (release 3782ac8)": (grid, Path(release)),
        "In C, the same grid": (grid, None),
        "In C, the advisor's grid": ([], None),
    }
    runs = take_turns(
        "Replaying", list(arms), int(rounds), lambda arm: [run(small, *arms[arm]) | {"arm": arm}]
    )
    by_arm = {arm: [one for one in runs if one["arm"] == arm] for arm in arms}
    table = [["Replay", "Settings", "Tokens", "Wall time", "CPU time", "Peak memory"]]
    table += [_row(arm, small, found) for arm, found in by_arm.items()]
    for requests in (sized(logged, tokens) for tokens in LARGE):
        table.append(_row("In C, the advisor's grid", requests, [run(requests, [])]))
    then, now, _ = by_arm.values()
    wall, cpu = (ratio([r[key] for r in then], [r[key] for r in now]) for key in ("wall", "cpu"))
    compared = zip(grid, then[0]["counts"], now[0]["counts"], strict=True)
    changed = [name for (name, _), old, new in compared if old != new]
    text = json.dumps([token for one in logged for token in one.answer])
    indexing = [
        subprocess.check_output([sys.executable, "-c", _SUFFIX], cwd=cwd, input=text, text=True)
        for cwd in (None, release)
    ]
    fields = {
        "title": "Replaying a log",
        "machine": machine()["label"],
        "command": "python -m data.make.replay_study LOG TOKENIZER FIRST_RELEASE",
        "method": f"The answers of `{Path(log).name}` are replayed under the curve `{CURVE}`. The "
        f"first three rows take turns, in {rounds} rounds. The longer logs repeat those answers "
        "with other ids, and run once. The targets are 25×, and a million tokens in minutes and "
        "under 1 GB. `adaptive` has changed since that release, so its counts should differ. "
        f"The load average at the end was {os.getloadavg()[2]:.1f}.",
        "table": table,
        "findings": f"On the same grid it is {wall} as fast by the wall clock, and {cpu} by CPU "
        f"time. The counts are the same for {len(grid) - len(changed)} of {len(grid)} settings."
        + (f" They differ for {', '.join(sorted(set(changed)))}." if changed else "")
        + " `suffix` indexes a token in {}, against {}.".format(*indexing),
    }
    OUTPUT.write_text(as_toml(fields), "utf-8")
    print(OUTPUT.read_text("utf-8"))


if __name__ == "__main__":
    study(*sys.argv[1:])
