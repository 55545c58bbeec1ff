"""Writes docs/measurements.md, and the README's headline table, from data/recorded.

`python -m data.make.figures_page` rewrites them, and `--check` only says whether they are stale.
To add a measurement, add a file to data/recorded/benchmarks with the fields of `Benchmark`.
"""

import argparse
import json
import re
import sys
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from workbench import published
from workbench.core import paths, statistics
from workbench.core.errors import InputError
from workbench.core.formats import number, percent
from workbench.core.statistics import medians
from workbench.models.locate import is_demonstration
from workbench.plot.frames import at_size
from workbench.results.folders import RECORDED, Results, load_results, write_file
from workbench.speculation.runs import speedups
from workbench.study.amdahl import amdahl, summarise_amdahl
from workbench.study.ledger.judge import claims
from workbench.study.ledger.rules import VERDICTS

PAGE = "docs/measurements.md"
INTRODUCTION = """
These are the project's figures, each with its method. They are measured unless they are marked as
published or estimated, and no ratio mixes machines. `python -m data.make.figures_page` writes this
page from `data/recorded/`. Intervals follow
[the rule for timings](reference.md#the-rule-for-timings).
"""
BY_SIZE = "Drafting slows as the static cache grows. These are the median µs per drafted token:"
DRAFTERS = """
These are speeds against no speculation, from pinned runs of the default model on prompts that
`adaptive` was not fitted on. Each rival has the setting that was forecast best on these same
prompts, which favours it. Overall is the geometric mean. Its interval covers the machine's noise,
but not the choice of prompts.
"""
LEDGER = """
`workbench claims` prints every published claim beside our value, judged by
[four rules](reference.md#claims). The recorded run does not reproduce these:
"""


@dataclass(frozen=True)
class Benchmark:
    """A measurement made outside the recorded run. The table's first row is its header."""

    title: str
    machine: str
    command: str
    method: str
    table: list[list[str]]
    findings: str = ""

    def __post_init__(self) -> None:
        if len({len(row) for row in self.table}) != 1:
            raise ValueError(f"the rows of {self.title!r} must all have one length")

    def section(self) -> str:
        header, *rows = self.table
        origin = f"- Machine: {self.machine}.\n- Command: `{self.command}`"
        table = _table(header, rows, numbers=False)
        return _section(self.title, self.method, origin, table, self.findings)


def as_toml(fields: Mapping[str, object]) -> str:
    """The fields of one `Benchmark`, as the scripts beside this one save them."""
    lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
    return "\n".join(["[[benchmark]]", *lines, ""]).replace("], [", "],\n    [")


def benchmarks(folder: Path) -> list[Benchmark]:
    """In the order of their files' names."""
    found = []
    for path in sorted(folder.glob("*.toml")):
        try:
            found += [
                Benchmark(**one) for one in tomllib.loads(path.read_text("utf-8"))["benchmark"]
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path.name} is not a list of [[benchmark]]: {error}") from error
    return found


def _section(title: str, *paragraphs: str) -> str:
    return "\n\n".join([f"## {title}", *(text.strip() for text in paragraphs if text)])


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: bool = True) -> str:
    rule = ["---", *["--:" if numbers else "---"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *rows])


def headline(results: Results, page: str = "") -> str:
    run, runs = results.runs[0], results["stages"]
    largest = runs.filter(pl.col("static_mb") == pl.col("static_mb").max())
    size, original = largest["static_mb"][0], published.source("original")
    ours = {row["stage"]: row for row in medians(largest).iter_rows(named=True)}
    shares = summarise_amdahl(amdahl(largest, results["generation"]))
    share = dict(shares["stage", "share"].rows())
    generated, real_size = at_size(results["follow_up"], None)
    real = dict(speedups.summarise(generated)["stage", "draft_share"].rows())
    model = shares["model"][0]
    if is_demonstration(model):
        model += ", a demonstration model,"
    theirs = published.stages().filter(static_mb=original.figures["followers_static_mb"])
    their_us = dict(theirs["stage", "us_per_drafted"].rows())
    header = ["Stage", "µs per drafted token", "Speed-up", "Published speed-up"]
    header += ["Load, ms", "Cache, MB", "Share of real generation", "Share estimated from replay"]
    rows = [
        [
            f"`{stage}`",
            number(row["us_per_drafted"]),
            f"{number(ours['baseline']['us_per_drafted'] / row['us_per_drafted'])}×",
            f"{number(their_us['baseline'] / their_us[stage])}×" if stage in their_us else "",
            number(row["load_ms"]),
            number(row["static_bytes"] / 1e6),
            percent(real[stage]) if stage in real else "",
            percent(share[stage]),
        ]
        for stage, row in ours.items()
    ]
    ledger = claims(results)
    tally = ", ".join(f"{len(ledger.filter(verdict=verdict))} {verdict}" for verdict in VERDICTS)
    return (
        f"{_table(header, rows)}\n\n"
        f"Measured on {run.machine}: medians of {ours['baseline']['repeats']} replays of the "
        f"WikiText test split against a cache of {size:g} MB of English and C.\n"
        f"Both shares are for {model} on that machine. The real one was timed while it copied "
        f"code, with a cache of {real_size:g} MB, for the stages shown. "
        "The estimate sets the "
        f"replay against {number(shares['tokens_per_s'][0])} tokens a second; a replay keeps the "
        "processor's caches warm, which flatters the fast stages.\n"
        f"The published speed-ups are [{original.author}'s]"
        f"({original.url}), on WikiText-103 and an {original.machine.partition(',')[0]}.\n"
        f"Of {len(ledger)} published claims: {tally} ([the ledger]({page}#the-ledger))."
    )


def drafting(results: Results) -> str:
    typical = medians(results["stages"], ["static_mb", "stage"])
    stages = typical["stage"].unique(maintain_order=True).to_list()
    rows = [
        [f"{size:g} MB" if size else "none", *map(number, sized["us_per_drafted"])]
        for (size,), sized in typical.group_by("static_mb", maintain_order=True)
    ]
    return _table(["Static cache", *stages], rows)


def ledger(results: Results) -> str:
    failed = claims(results).filter(verdict="not reproduced")
    rows = failed["claim", "published_text", "measured_text", "note"].rows()
    return _table(["Claim", "Published", "Ours", "Note"], rows, numbers=False)


def drafters(results: Results) -> str:
    runs = results["comparison"].with_columns(
        arm=pl.format("`{}` {}", "drafter", pl.col("settings").fill_null("")).str.strip_chars()
    )
    overall = runs.group_by("arm", "repeat", maintain_order=True).agg(
        pl.col("tokens_per_s").log().mean().exp()
    )
    workloads = runs.partition_by("workload")
    plain = runs.filter(drafter="none")["arm"][0]

    def speedup(frame: pl.DataFrame, arm: str, against: str = plain) -> statistics.Estimate:
        return statistics.ratio_in(frame, "tokens_per_s", "arm", arm, against)

    arms = [arm for arm in runs["arm"].unique(maintain_order=True) if arm != plain]
    arms.sort(key=lambda arm: -speedup(overall, arm).value)
    rows = []
    for arm in arms:
        each = (number(speedup(frame, arm).value) for frame in workloads)
        rows.append([arm, *each, str(speedup(overall, arm))])
    names = (frame["workload"][0] for frame in workloads)
    lead = f"{arms[0]} leads the runner-up by {speedup(overall, arms[0], arms[1])}."
    return f"{_table(['Drafter', *names, 'Overall'], rows)}\n\n{lead}"


def page(results: Results) -> str:
    sections = [
        f"# Measurements\n\n{INTRODUCTION.strip()}",
        _section("The recorded run", (RECORDED / "about.md").read_text("utf-8")),
        _section("The stages", headline(results), BY_SIZE, drafting(results)),
        _section("The drafters", DRAFTERS, drafters(results)),
        *(benchmark.section() for benchmark in benchmarks(RECORDED / "benchmarks")),
        _section("The ledger", LEDGER, ledger(results)),
    ]
    return "\n\n".join(sections) + "\n"


def with_headline(readme: str, results: Results) -> str:
    block = re.search("<!-- headline -->(.*?)<!-- /headline -->", readme, re.DOTALL)
    if not block:
        raise InputError("README.md needs <!-- headline --> followed by <!-- /headline -->.")
    return f"{readme[: block.start(1)]}\n{headline(results, PAGE)}\n{readme[block.end(1) :]}"


def main(arguments: Sequence[str] | None = None, root: Path = paths.PACKAGE.parent) -> int:
    parser = argparse.ArgumentParser(prog="python -m data.make.figures_page", description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; exit 1 if stale")
    check = parser.parse_args(arguments).check
    results, status = load_results(), 0
    try:
        readme = with_headline((root / "README.md").read_text("utf-8"), results)
        texts = {root / "README.md": readme, root / PAGE: page(results)}
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for path, text in texts.items():
        if path.exists() and path.read_text("utf-8") == text:
            continue
        if check:
            print(f"{path.name} is stale; run {parser.prog}.", file=sys.stderr)
            status = 1
        else:
            write_file(path, text.encode())
    return status


if __name__ == "__main__":
    sys.exit(main())
