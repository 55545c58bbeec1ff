"""Scores `adaptive` against an earlier release, on answers that it was not fitted on.

    python -m data.make.adaptive_study ANSWERS TOKENIZER RELEASE [LOG...]

ANSWERS is the folder that data/make/public_answers.py describes, and RELEASE a compiled checkout
of 3782ac8. Of ANSWERS only the unseen questions are scored, though a warm drafter plays them all.
Each LOG is scored whole.
"""

import dataclasses
import json
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from data.make import public_answers
from workbench.chats import workloads
from workbench.chats.requests import Request
from workbench.core import paths
from workbench.models.curve import VerifyCurve
from workbench.models.engines import engine_for
from workbench.speculation.drafters.configured import drafter
from workbench.speculation.drafters.drafter_type import TargetModel
from workbench.speculation.runs import recording, simulate
from workbench.text import tokenizers
from workbench.text.tokenizers import Tokenizer

_IN_RELEASE = """
import json, sys
import workbench as wb
from workbench.models.curve import VerifyCurve
from workbench.speculation.kinds import Surroundings
from workbench.chats.requests import Request
from workbench.speculation.simulate import predicted_ms, replay
for line in sys.stdin:
    costs, state, pairs = json.loads(line)
    curve, one = VerifyCurve.of(costs), wb.drafter("adaptive", state=state)
    asked = (Request(tuple(p), len(a), answer=tuple(a)) for p, a in pairs)
    runs = (replay(request, one, Surroundings(curve)) for request in asked)
    print(json.dumps([predicted_ms(run.steps, curve) for run in runs]), flush=True)
"""
Scored = list[tuple[Request, bool]]


def curves() -> dict[str, VerifyCurve]:
    xeon = pl.read_csv(paths.DATA.parent / "tests/released/recorded_run/tables/verify_curve.csv")
    deepest = xeon.filter(pl.col("depth") == pl.col("depth").max())["pass_ms"]
    return {
        name: VerifyCurve.of(given)
        for name, given in [("m2-ultra-7b",) * 2, ("Xeon", deepest.to_list())]
    }


def texts(answers: Path, tokenizer: Tokenizer, logs: tuple[str, ...]) -> dict[str, Scored]:
    found = {
        name: [
            (request, public_answers.is_unseen(number))
            for number, turns in asked.items()
            for request in public_answers.transcripts(turns, tokenizer, name)
        ]
        for name, asked in public_answers.conversations(answers).items()
    }
    for log in logs:
        read = recording.record(workloads.load(log), tokenizer, 1, lambda n: engine_for().load(n))
        found[Path(log).name] = [
            (dataclasses.replace(one, max_tokens=len(one.answer)), True) for one in read
        ]
    return found


def main(answers: str, vocabulary: str, release: str, *logs: str) -> None:
    tokenizer, pipe = tokenizers.tokenizer(vocabulary), subprocess.PIPE
    drafter("adaptive").make(TargetModel(None, tokenizer))  # the primer is made once, untimed
    command = [sys.executable, "-B", "-c", _IN_RELEASE]
    print("text, curve, state: speed-up before, now, ratio; µs of CPU a token, prompts included")
    with subprocess.Popen(command, cwd=release, stdin=pipe, stdout=pipe, text=True) as earlier:
        assert earlier.stdin
        assert earlier.stdout
        for name, every in texts(Path(answers), tokenizer, logs).items():
            for (label, curve), state in product(curves().items(), ("isolated", "shared")):
                played = [pair for pair in every if pair[1] or state == "shared"]
                requests, counted = [one for one, _ in played], np.array([c for _, c in played])
                pairs = [(np.asarray(one.prompt).tolist(), one.answer) for one in requests]
                print(json.dumps([curve.pass_ms[0], state, pairs]), file=earlier.stdin, flush=True)
                began, ours = time.process_time(), [drafter("adaptive", state=state)]
                rows = simulate.score(requests, ours, TargetModel(curve, tokenizer))
                each = 1e6 * (time.process_time() - began) / rows["tokens"].sum()
                plain, now = rows.filter(counted).select("plain_ms", "predicted_ms").sum().row(0)
                before = np.array(json.loads(earlier.stdout.readline()))[counted].sum()
                figures = f"{plain / before:.3f} {plain / now:.3f} {before / now:.3f}; {each:.1f}"
                print(f"{name}, {label}, {state}: {figures}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
