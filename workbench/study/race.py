"""Races `tuned` and the builder against `precheck` and against llama.cpp's own tools."""

import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core import statistics
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.core.host.conditions import measuring
from workbench.core.progress import progress
from workbench.core.provenance import MEASURED_DRAFTING
from workbench.corpora.corpus import Corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.models import engines
from workbench.models.model import ModelSource
from workbench.study import programs
from workbench.study.replay import Replay

LLAMA, OURS = "llama.cpp", "workbench"

# What is compared: its label, the measure, whether there is a static cache, and the two arms.
_COMPARISONS = [
    ("µs per drafted token", "us_per_drafted", True, LLAMA, "tuned"),
    ("µs per drafted token", "us_per_drafted", False, LLAMA, "tuned"),
    ("µs per drafted token", "us_per_drafted", True, "precheck", "tuned"),
    ("µs per drafted token", "us_per_drafted", False, "precheck", "tuned"),
    ("µs, merges counted", "us_with_merges", True, "precheck", "tuned"),
    ("µs, merges counted", "us_with_merges", False, "precheck", "tuned"),
    ("µs per drafted token", "us_per_drafted", True, "baseline", LLAMA),
    ("µs per drafted token", "us_per_drafted", False, "baseline", LLAMA),
    ("ms to load", "load_ms", True, LLAMA, "tuned"),
    ("MB of file", "file_mb", True, "tuned", LLAMA),
    ("s to build", "build_s", True, LLAMA, OURS),
    ("peak MB to build", "build_peak_mb", True, LLAMA, OURS),
]
# These take under a second, so each round runs them several times and keeps the median.
_QUICK_STAGES, _QUICK_RUNS = ["precheck", "tuned"], 5

Measured = tuple[str, bool, dict[str, Any]]


@dataclass(frozen=True)
class Race:
    corpus: Corpus
    replay: Replay
    # The GGUF that llama.cpp's tools need. Without one, only our own stages run.
    model: Path | None = None
    build: bool = True

    def run(self, repeats: int) -> pl.DataFrame:
        """A row for each `repeat`, `arm` and `measure`. Every arm runs once in each round."""
        rows = []
        build = self.model and programs.llama_build()
        with_baseline = bool(build) and programs.drafts_like_baseline()
        if build and not with_baseline:
            message = (
                f"`baseline` stands for llama.cpp up to b9222, so it is not set against {build}."
            )
            warnings.warn(message, WorkbenchWarning, stacklevel=2)
        theirs = replace(MEASURED_DRAFTING, engine=f"{LLAMA} {build}" if build else LLAMA)
        with (
            measuring(),
            tempfile.TemporaryDirectory() as name,
            progress("Racing", repeats, "round") as bar,
        ):
            folder = Path(name)
            if self.model:
                programs.write_text(self.replay.text, folder / "text.txt")
                programs.write_text(self.corpus, folder / "corpus.txt")
            for repeat in range(repeats):
                for arm, static, values in self._round(folder, with_baseline):
                    run = {"repeat": repeat, "arm": arm, "static": static}
                    origin = (theirs if arm == LLAMA else MEASURED_DRAFTING).cells()
                    rows += [
                        run | {"measure": key, "value": value} | origin
                        for key, value in values.items()
                    ]
                    bar.advance(0)
                bar.advance()
        return pl.DataFrame(rows, schema_overrides={"value": pl.Float64})

    def _round(self, folder: Path, with_baseline: bool) -> Iterator[Measured]:
        cache = build_cache(self.corpus)
        yield LLAMA, True, {"file_mb": cache.path.stat().st_size / 1e6}
        yield "tuned", True, {"file_mb": cache.as_format("native").path.stat().st_size / 1e6}
        for static in (None, cache):
            if self.model:
                given = (self.model, folder / "text.txt", self.replay.ctx, self.replay.draft)
                file = static.path if static else None
                yield LLAMA, bool(static), programs.lookup_stats(*given, file)
            yield from self._replays(static, _QUICK_STAGES, _QUICK_RUNS)
            if with_baseline:
                yield from self._replays(static, ["baseline"], 1)
        if self.model and self.build:
            files = (folder / "corpus.txt", folder / "built")
            yield LLAMA, True, programs.lookup_create(self.model, *files)
            with tempfile.TemporaryDirectory() as empty:
                yield OURS, True, programs.workbench_create(str(self.model), *files, Path(empty))

    def _replays(self, static: Cache | None, stages: list[str], runs: int) -> Iterator[Measured]:
        frame = self.replay.time(stages, runs, static)
        with_merges = pl.col("us_per_drafted") * (1 + pl.col("merge_ms") / pl.col("draft_ms"))
        middle = frame.group_by("stage", maintain_order=True).agg(
            pl.col("us_per_drafted", "load_ms").median(), us_with_merges=with_merges.median()
        )
        for row in middle.to_dicts():
            yield row.pop("stage"), bool(static), row


def model_for_tools(replay: Replay, source: ModelSource) -> Path:
    """The GGUF with which llama.cpp's tools play the same ids. The error says why there is none."""
    tokenizer = replay.text.tokenizer
    if not programs.llama_build():
        raise UnavailableError(f"{programs.STATS} and {programs.CREATE} are not on PATH")
    if tokenizer is None or tokenizer.is_stand_in:
        raise UnavailableError("its tools need text and a model's tokenizer")
    if replay.ctx % 256:
        raise UnavailableError("its tools round ctx up to a multiple of 256")
    model = engines.model(source)
    if model.tokenizer.fingerprint != tokenizer.fingerprint:
        raise UnavailableError("its tools need a model= that has this tokenizer")
    return model.path


def ratios(raced: pl.DataFrame) -> pl.DataFrame:
    """Each comparison that was run: both medians, their ratio, and its range over the rounds."""
    rows = []
    for label, measure, static, first, second in _COMPARISONS:
        chosen = raced.filter(measure=measure, static=static).drop_nulls("value")
        a, b = (chosen.filter(arm=arm)["value"] for arm in (first, second))
        if len(a) and len(b):
            rounds, ratio = a / b, statistics.ratio(a, b)
            rows.append(
                {"measure": label, "static": static}
                | {"a": first, "a_median": a.median(), "b": second, "b_median": b.median()}
                | {"a_over_b": ratio.value, "lowest": rounds.min(), "highest": rounds.max()}
            )
    return pl.DataFrame(rows)
