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
from workbench.core.host.fresh import in_fresh_process
from workbench.core.provenance import DRAFTING, with_ran_on
from workbench.core.statistics import centre
from workbench.corpora.corpora import corpus
from workbench.drafting.caches.cache import Cache
from workbench.drafting.caches.operations import build_cache
from workbench.drafting.drafter import Drafter
from workbench.hardware import page_cache, peaks, verdicts
from workbench.hardware.bandwidth import device_bandwidth
from workbench.hardware.projection import seven_b
from workbench.hardware.surveyor import PartResult, Row, Surveyor
from workbench.hardware.typical_models import SEVEN_B
from workbench.models.generation import time_generation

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
    tokens, layers = surveyor.sizes.tokens, surveyor.gpu_layers
    try:
        timed = time_generation(
            surveyor.model, tokens=tokens, depth=0, repeats=3, gpu_layers=layers
        )
        pace = with_ran_on(f"at the speed of {surveyor.model.name}", timed)
        return centre(timed["ms_per_token"]), pace
    except UnavailableError:
        ms = seven_b(device_bandwidth(surveyor.table("bandwidth"))[0])["ms_per_token"]
        return ms, f"at the estimated speed of a {SEVEN_B.name} model"


def startup_part(surveyor: Surveyor) -> PartResult:
    ms_per_token, pace = _pace(surveyor)
    with samples(surveyor) as sizes:
        caches = {each: build_cache(each.ids, each.cache, format=each.format) for each in sizes}
        ids = np.load(sizes[0].ids)[: 2 * _FIRST_DRAFTS]
        states, remark = ["cold", "warm"], ""
        try:
            page_cache.evict(sizes[-1].cache)
        except UnavailableError as error:
            states, remark = ["warm"], f" Cold starts were not measured. {error}"

        def sample(setting: tuple[CacheSample, str]) -> list[Row]:
            each, state = setting
            stage = STAGE_OF[each.format]
            with Drafter(stage) as empty:
                without_cache = _first_drafts_ms(empty, ids)
            (page_cache.evict if state == "cold" else page_cache.warm)(each.cache)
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
            return [row | DRAFTING]

        settings = [(each, state) for each in sizes for state in states]
        frame = pl.DataFrame(surveyor.measure("Loading caches", settings, sample))
    return PartResult(verdicts.startup(frame, pace) + remark, {"startup": frame})


def tokens_to_amortise(startup_ms: float, ms_per_token: float) -> int:
    """After this many generated tokens, start-up has cost less than 1% of their time."""
    return math.ceil(startup_ms / (_NEGLIGIBLE * ms_per_token))


def measure_cache_memory(surveyor: Surveyor, sizes: list[CacheSample]) -> pl.DataFrame:
    """Builds each cache and then loads it, each in a process of its own. Peaks barely vary."""

    def sample(each: CacheSample) -> list[Row]:
        label = f"A {each.format} cache of {each.corpus_mb:.3g} MB of text"
        built = in_fresh_process(label, peaks.building, each.ids, each.cache, each.format)
        loaded = in_fresh_process(label, peaks.loading, each.ids, each.cache, STAGE_OF[each.format])
        common = each.columns() | {"ngrams": Cache(each.cache).summary.ngrams}
        both = {"build": built, "load": loaded}
        return [{"action": action, **common, "peak_mb": peak} for action, peak in both.items()]

    return pl.DataFrame(surveyor.measure("Cache memory", sizes, sample, repeats=1))
