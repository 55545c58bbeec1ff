"""Where `tuned` spends its time in generation: `python -m data.make.tuned_study TEXT CORPUS OLD`.

TEXT is replayed, CORPUS fills the static cache, and OLD is a compiled checkout of 3782ac8. Every
run has a process of its own. The figures go to data/recorded/benchmarks/.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import polars as pl

from data.make.figures_page import as_toml
from workbench.core import paths
from workbench.core.host.describe import machine
from workbench.core.statistics import centre, ratio_in, take_turns

OUTPUT = paths.DATA / "recorded" / "benchmarks" / "11-tuned-in-generation.toml"
COMMAND = "python -m data.make.tuned_study TEXT CORPUS FIRST_RELEASE"
REPEATS, ROUNDS = 9, 3

_START = """
import itertools, json, resource, sys
import workbench as wb
text, corpus, repeats = sys.argv[1:]
static, repeats, rows = wb.build_cache(corpus) if corpus else None, int(repeats), []
"""
# Notes each step of a real comparison. `constmap` is given nothing to do, and so is the floor.
_GENERATE = """
try:
    from workbench.speculation.drafters.live import LiveNativeDrafter as live
except ImportError:  # in the first release
    from workbench.speculation.backends import NativeBackend as live
step, numbers = live.step, {}
def counters():
    used = resource.getrusage(resource.RUSAGE_SELF)
    return used.ru_minflt + used.ru_majflt
def noted(self, accepted, tokens, most):
    stage, first = self.drafter.stage, not hasattr(self, "repeat")
    if first:
        self.repeat = next(numbers.setdefault(stage, itertools.count()))
    given = (-1, [], 0) if stage == "constmap" else (accepted, tokens, most)
    before = counters()
    draft, ns = step(self, *given)
    rows.append(dict(faults=counters() - before, stage=stage, repeat=self.repeat, first=first,
                     us=ns / 1000))
    return draft, ns
live.step = noted
stages = ["precheck", "tuned"] + ["constmap"] * (static is None)
wb.compare_drafters(stages, static=static, repeats=repeats)
"""
_REPLAY = """
runs = wb.replay(text, static=static, stages=["precheck", "tuned"], repeats=repeats)
rows = runs.select("stage", "repeat", "draft_ms", "merge_ms").to_dicts()
"""
_MEMORY = """
import numpy as np
tokens = np.asarray(wb.corpus(text).tokens())
for ids in (tokens, np.tile(tokens[:1000], 1000), np.full(10**7, 5)):
    with wb.Drafter("tuned") as drafter:
        drafter.append(ids)
        drafter.merge()
        rows.append(drafter.cache_bytes / 1e6)
"""


def run(code: str, checkout: Path, text: str, corpus: str = "", repeats: int = REPEATS) -> Any:
    program = f"{_START}{code}print(json.dumps(rows))"
    command = [sys.executable, "-W", "ignore", "-c", program, text, corpus, str(repeats)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output(command, cwd=checkout, env=environment))


def generation_rows(label: list[str], steps: pl.DataFrame) -> list[list[str]]:
    us, later, faulted = pl.col("us"), ~pl.col("first"), pl.col("faults") > 0
    answers = steps.group_by("stage", "repeat").agg(
        prompt=us.filter("first").sum(),
        clean=us.filter(later & ~faulted).sum(),
        faulted=us.filter(later & faulted).sum(),
        faults=pl.col("faults").sum(),
        total=us.sum(),
        step=us.filter(later & ~faulted).median(),
    )
    gain, rows = str(ratio_in(answers, "total", "stage", "precheck", "tuned")), []
    for stage, shown in (("precheck", ""), ("tuned", gain)):
        own = answers.filter(stage=stage)
        cells = [f"{centre(own[part]):.0f}" for part in answers.columns[2:-1]]
        rows.append([*label, f"`{stage}`", *cells, f"{centre(own['step']):.1f}", shown])
    return rows


def in_generation(checkouts: dict[str, Path], text: str, corpus: str) -> dict[str, Any]:
    table = [["Static cache", "Code", "Stage", "Prompt, µs", "Steps with no fault, µs"]]
    table[0] += ["Steps with one, µs", "Faults", "In all, µs", "A step with none, µs", "Gain"]
    empty = []
    for static in ("", corpus):
        for name, checkout in checkouts.items():
            steps = pl.DataFrame(run(_GENERATE, checkout, text, static))
            table += generation_rows(["yes" if static else "no", name], steps)
            empty += steps.filter(stage="constmap")["us"].to_list()
    return {
        "title": "tuned inside real generation",
        "method": "`wb.compare_drafters` has the default model copy code on all cores, with the "
        f"two stages taking turns. Each figure is a median over {REPEATS} answers. A fault is a "
        f"page fault, and the static cache is built from `{Path(corpus).name}`. The target is 2×.",
        "table": table,
        "findings": f"A step with nothing to do takes {centre(empty):.2f} µs on the same clock. "
        "`tuned` maps the static file and meets its page faults while drafting. `precheck` reads "
        "its whole file first, which this clock leaves out. Mapping the pages beforehand would "
        "move the faults off this clock too, and cost far more than it saves on one answer.",
    }


def in_replay(checkouts: dict[str, Path], text: str, corpus: str) -> dict[str, Any]:
    table = [["Measure", *checkouts]]
    for static in (corpus, ""):

        def sample(name: str, static: str = static) -> list[dict[str, Any]]:
            rows = run(_REPLAY, checkouts[name], text, static, 3)
            return [row | {"code": name, "turn": row["repeat"]} for row in rows]

        runs = pl.DataFrame(take_turns("Replaying", list(checkouts), ROUNDS, sample)).with_columns(
            repeat=3 * pl.col("repeat") + pl.col("turn"),
            both=pl.col("draft_ms") + pl.col("merge_ms"),
        )
        for column, label in (("draft_ms", "drafting"), ("both", "with merges")):
            own = (runs.filter(code=name) for name in checkouts)
            gains = [str(ratio_in(one, column, "stage", "precheck", "tuned")) for one in own]
            table.append([f"Over `precheck`, {label}, {'a' if static else 'no'} static cache"])
            table[-1] += gains
    held = [run(_MEMORY, checkout, text) for checkout in checkouts.values()]
    texts = ["the text", "its first 1,000 tokens 1,000 times", "one token ten million times"]
    for label, *sizes in zip(texts, *held, strict=True):
        table.append([f"MB held after merging {label}", *(f"{mb:,.1f}" for mb in sizes)])
    return {
        "title": "tuned's replay and memory, against the first release",
        "method": f"The text is `{Path(text).name}`. The two versions take turns in {ROUNDS} "
        "rounds, and in each the two stages take three turns.",
        "table": table,
        "findings": "What still grows with a repeated text is the history, at 4 bytes a token.",
    }


def study(text: str, corpus: str, release: str) -> None:
    checkouts = {"3782ac8": Path(release), "Current": paths.DATA.parent}
    text, corpus = (str(Path(name).resolve()) for name in (text, corpus))
    entries = []
    for measure in (in_generation, in_replay):
        fields = measure(checkouts, text, corpus)
        entries.append(as_toml(fields | {"machine": machine()["label"], "command": COMMAND}))
        OUTPUT.write_text("\n".join(entries), "utf-8")
    print(OUTPUT.read_text("utf-8"))


if __name__ == "__main__":
    study(*sys.argv[1:])
