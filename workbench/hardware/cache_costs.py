"""The time and memory that a static cache takes to load and to build, by format and size."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from workbench.core import store
from workbench.core.checks import TokenArray
from workbench.core.errors import UnavailableError
from workbench.core.formats import number
from workbench.core.host.fresh import in_fresh_process
from workbench.core.provenance import MEASURED, MEASURED_DRAFTING, ran_on
from workbench.core.statistics import centre, medians, take_turns
from workbench.corpora.corpus import corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import Drafter
from workbench.hardware import page_cache, peaks
from workbench.hardware.bandwidth import device_bandwidth
from workbench.hardware.projection import SEVEN_B, seven_b
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.models.generation import timed_generation

# The stage that stands for each format: llama.cpp as it was, the fork, and ours.
STAGE_OF = {"llama": "baseline", "constmap": "precheck", "native": "tuned"}
_NEGLIGIBLE = 0.01
_FIRST_DRAFTS = 100


@dataclass(frozen=True)
class CacheSample:
    """The first `corpus_mb` of the corpus as a file of ids, and where its cache goes."""

    format: str
    corpus_mb: float
    ids: Path
    cache: Path

    def columns(self) -> Row:
        file_mb = self.cache.stat().st_size / 1e6
        return {"format": self.format, "corpus_mb": self.corpus_mb, "file_mb": file_mb}


@contextmanager
def samples(surveyor: Surveyor) -> Iterator[list[CacheSample]]:
    """In a folder of our own, so that nobody else's file is ever evicted."""
    text = corpus(surveyor.corpus).static_part.prefix(surveyor.sizes.corpus_mb)
    tokens, found = text.tokens(), []
    with store.scratch_folder(store.cache_dir()) as folder:
        for share in surveyor.sizes.corpus_shares:
            ids = folder / f"{share}.npy"
            np.save(ids, tokens[: max(int(share * len(tokens)), 3)])
            size = share * text.size_bytes / 1e6
            found += [CacheSample(name, size, ids, folder / f"{share}.{name}") for name in STAGE_OF]
        yield found


def _first_drafts_ms(drafter: Drafter, ids: TokenArray) -> float:
    start = time.perf_counter()
    for pair in np.array_split(ids, max(len(ids) // 2, 1)):
        drafter.append(pair)
        drafter.draft()
    return 1000 * (time.perf_counter() - start)


def _pace(surveyor: Surveyor) -> tuple[float, str]:
    """Milliseconds a generated token, and in words where that figure is from."""
    try:
        timed = timed_generation(
            surveyor.session(), repeats=3, tokens=surveyor.sizes.tokens, depth=0
        )
        pace = f"at the speed of {surveyor.model.name} {ran_on(timed)}"
        return centre(timed["ms_per_token"]), pace
    except UnavailableError:
        ms = seven_b(device_bandwidth(surveyor.table("bandwidth"))[0])["ms_per_token"]
        return ms, f"at the estimated speed of a {SEVEN_B.name} model"


def startup(surveyor: Surveyor) -> PartResult:
    ms_per_token, pace = _pace(surveyor)
    with samples(surveyor) as sizes:
        caches = {each: build_cache(each.ids, each.cache, format=each.format) for each in sizes}
        ids = np.load(sizes[0].ids)[: 2 * _FIRST_DRAFTS]
        states, remark = list(page_cache.STATES), ""
        try:
            page_cache.evict(sizes[-1].cache)
        except UnavailableError as error:
            states, remark = ["warm"], f" Cold starts were not measured. {error}"

        def sample(setting: tuple[CacheSample, str]) -> list[Row]:
            each, state = setting
            stage = STAGE_OF[each.format]
            with Drafter(stage) as empty:
                without_cache = _first_drafts_ms(empty, ids)
            page_cache.STATES[state](each.cache)
            with Drafter(stage, static=caches[each]) as drafter:
                # A mapped file opens at once and pays here, in page faults.
                first_use = max(_first_drafts_ms(drafter, ids) - without_cache, 0)
            row = {
                **each.columns(),
                "stage": stage,
                "state": state,
                "load_ms": drafter.load_ms,
                "first_use_ms": first_use,
                "tokens_to_amortise": tokens_to_amortise(drafter.load_ms + first_use, ms_per_token),
            }
            return [row]

        settings = [(each, state) for each in sizes for state in states]
        rows = take_turns("Loading caches", settings, surveyor.sizes.repeats, sample)
    frame = MEASURED_DRAFTING.stamp(pl.DataFrame(rows))
    return PartResult(startup_verdict(frame, pace) + remark, {"startup": frame})


def startup_verdict(frame: pl.DataFrame, pace: str) -> str:
    largest = frame.filter(pl.col("corpus_mb") == pl.col("corpus_mb").max())
    state = "cold" if "cold" in largest["state"] else "warm"
    runs = largest.filter(state=state).with_columns(ms=pl.col("load_ms") + pl.col("first_use_ms"))
    rows = medians(runs, ["format"])["format", "ms", "tokens_to_amortise"].rows()
    loads = ", ".join(f"{number(ms)} ms as {name}" for name, ms, _ in rows)
    tokens = ", ".join(f"{count:,.0f} tokens as {name}" for name, _, count in rows)
    return (
        f"The cache of {number(largest['corpus_mb'][0])} MB of text starts {state} in {loads}. "
        f"Start-up falls below 1% of generation after {tokens}, {pace}."
    )


def tokens_to_amortise(startup_ms: float, ms_per_token: float) -> int:
    """After this many generated tokens, start-up has cost less than 1% of their time."""
    return math.ceil(startup_ms / (_NEGLIGIBLE * ms_per_token))


def measure_cache_memory(sizes: list[CacheSample]) -> pl.DataFrame:
    """Builds each cache and then loads it, each in a process of its own. Peaks barely vary."""

    def sample(each: CacheSample) -> list[Row]:
        label = f"A {each.format} cache of {each.corpus_mb:.3g} MB of text"
        built = in_fresh_process(label, peaks.building, each.ids, each.cache, each.format)
        loaded = in_fresh_process(label, peaks.loading, each.ids, each.cache, STAGE_OF[each.format])
        common = each.columns() | {"ngrams": Cache(each.cache).summary.ngrams}
        both = {"build": built, "load": loaded}
        return [{"action": action, **common, "peak_mb": peak} for action, peak in both.items()]

    return MEASURED.stamp(pl.DataFrame(take_turns("Cache memory", sizes, 1, sample)))
