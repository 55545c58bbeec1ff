"""The guide to inference on a CPU, against the tables of `survey_machine`."""

from functools import partial

import polars as pl

from workbench import published
from workbench.core.formats import number
from workbench.hardware.projection import seven_b
from workbench.hardware.roofline import MEMORY_BOUND
from workbench.hardware.sweeps import by_setting
from workbench.models.locate import is_demonstration
from workbench.models.session import CPU
from workbench.results.folders import SavedRun
from workbench.study.ledger.evidence import (
    Claim,
    NotTestable,
    noted,
    ratio,
    rows,
    size_ratio,
    timed,
    typical,
    where,
)
from workbench.study.ledger.rules import Direction, Equal, Finding, Size

_SMALL_MODEL = (
    "That model is a demonstration, so small that overhead weighs more than in the guide's models."
)


def _sweep(run: SavedRun, name: str, phase: str | None = "generation") -> pl.DataFrame:
    found = rows(run, "sweeps").filter(sweep=name)
    if found.is_empty():
        verdicts = run.tables.get("verdicts")
        reasons = [] if verdicts is None else verdicts.filter(part=name)["verdict"].to_list()
        raise NotTestable(next(iter(reasons), f"These results have no {name} sweep."))
    return where(found, phase=phase) if phase else found


def _cpu_sweep(run: SavedRun, name: str, phase: str | None = "generation") -> pl.DataFrame:
    """A sweep that follows the model to a GPU, where its timings say nothing of the guide."""
    sweep = _sweep(run, name, phase)
    # The first release recorded no device, but swept the GPU's layers only if there was a GPU.
    unrecorded = "a GPU" if "gpu_layers" in rows(run, "sweeps")["sweep"] else CPU
    if others := sorted({device or unrecorded for device in sweep["device"]} - {CPU}):
        raise NotTestable(
            f"This was timed on {' and '.join(others)}, and the claim is about a CPU; "
            "`workbench machine --cpu-only` times it there."
        )
    return sweep


def _ends(sweep: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of the largest setting and of the smallest."""
    if sweep["value"].n_unique() < 2:
        raise NotTestable("The sweep has a single setting.")
    return where(sweep, value=sweep["value"].max()), where(sweep, value=sweep["value"].min())


def _speed_up(sweep: pl.DataFrame, top: str, bottom: str, note: str = "") -> Finding:
    found = ratio(where(sweep, setting=top), where(sweep, setting=bottom), "tokens_per_s")
    return noted(found, note)


def _share_of_bandwidth(phase: str, run: SavedRun) -> Finding:
    passes = rows(run, "roofline", phase=phase)
    passes = where(passes, batch=passes["batch"].max())
    share = timed(passes["tokens_per_s"] / passes["ceiling_tokens_per_s"])
    caveat = _SMALL_MODEL if is_demonstration(passes["model"][0]) else ""
    return noted(share, f"For {passes['model'][0]}.", caveat)


def _too_many_threads(run: SavedRun) -> Finding:
    sweep, machine = _sweep(run, "threads"), run.manifest["machine"]
    counts = sorted(map(int, by_setting(sweep)))
    # The same two counts as in the survey's verdict.
    cores = machine.get("performance_cores") or machine.get("physical_cores") or 0
    fitting = [count for count in counts if count <= cores]
    if not fitting or fitting == counts:
        raise NotTestable("The sweep does not go past the physical cores.")
    most, usual = str(counts[-1]), str(fitting[-1])
    return _speed_up(sweep, most, usual, f"{most} threads against {usual}.")


def _largest_against_smallest(name: str, phase: str, run: SavedRun) -> Finding:
    sweep = _cpu_sweep(run, name, phase)
    large, small = (end["setting"][0] for end in _ends(sweep))
    return _speed_up(sweep, large, small, f"{name.capitalize()} {large} against {small}.")


def _kv_growth(run: SavedRun) -> Finding:
    deep, shallow = _ends(_sweep(run, "depth"))
    added = deep["megabytes"][0] - shallow["megabytes"][0]
    note = f"From depth {shallow['setting'][0]} to {deep['setting'][0]}, by the model's shape."
    return Finding(added, note=note, basis="estimated")


def _quantised_bytes(run: SavedRun) -> Finding:
    sweep = _sweep(run, "quantisation")
    found = size_ratio(where(sweep, setting="Q8_0"), where(sweep, setting="Q4_K_M"), "megabytes")
    note = "Where a model's width is no multiple of 256, Q4_K_M keeps most weights at 5 or 8 bits."
    return noted(found, f"For {sweep['model'][0]}.", note)


def _first_token(run: SavedRun) -> Finding:
    sweep = where(_cpu_sweep(run, "start", None), setting="cold")
    load = f"Opening it cold took {number(typical(where(sweep, phase='load'), 'ms'))} ms."
    found = ratio(where(sweep, phase="first_token"), where(sweep, phase="next_token"), "ms")
    return noted(found, load)


def _shared_pages(run: SavedRun) -> Finding:
    sweep = _sweep(run, "shared_pages", None)
    second, first = (where(sweep, setting=f"{which} process") for which in ("second", "first"))
    return size_ratio(second, first, "megabytes")


def _partial_offload(run: SavedRun) -> Finding:
    sweep = _sweep(run, "gpu_layers")
    some = by_setting(where(sweep.filter(pl.col("value") > 0, pl.col("value") < pl.max("value"))))
    slowest = min(some, key=some.__getitem__)
    return _speed_up(sweep, slowest, "0", f"With {slowest} layers.")


def _native_build(run: SavedRun) -> Finding:
    sweep = _cpu_sweep(run, "build")
    other = where(sweep.filter(pl.col("setting") != "workbench"))["setting"][0]
    note = f"Against {other}, which may differ in its version as well as its flags."
    return _speed_up(sweep, "workbench", other, note)


def _two_requests(run: SavedRun) -> Finding:
    sweep = _cpu_sweep(run, "concurrency")
    batched = _speed_up(sweep, "batched", "alone").value
    note = f"Run side by side. Batched as in a server, each keeps {number(batched, 2)}×."
    return _speed_up(sweep, "separate", "alone", note)


def _seven_b(_: SavedRun) -> Finding:
    figures = published.source("cpu_guide").figures
    bandwidths = figures["bandwidth_gb_s_low"], figures["bandwidth_gb_s_high"]
    speeds = " to ".join(number(seven_b(gb_s)["tokens_per_s"], 2) for gb_s in bandwidths)
    allowed = f"Those bandwidths allow at most {speeds} tokens a second (estimated)."
    raise NotTestable(f"No such model was run. {allowed}")


def claims() -> list[Claim]:
    """The guide's rules of thumb, each with the reading of a survey that tests it."""
    figures = published.source("cpu_guide").figures
    rises, falls = Direction(above=True), Direction(above=False)
    share, compare = _share_of_bandwidth, _largest_against_smallest
    gain = Size(1 + figures["native_build_gain_low"], up_to=1 + figures["native_build_gain_high"])
    speed = Size(figures["tokens_per_s_7b_low"], line=0, up_to=figures["tokens_per_s_7b_high"])
    by_memory, by_compute = Direction(True, MEMORY_BOUND), Direction(False, MEMORY_BOUND)
    return [
        Claim("generation-bound", by_memory, partial(share, "generation"), "share"),
        Claim("prompt-bound", by_compute, partial(share, "prompt"), "share"),
        Claim("threads", falls, _too_many_threads),
        Claim("batch-prompt", rises, partial(compare, "batch", "prompt")),
        Claim("batch-generation", Equal(), partial(compare, "batch", "generation"), in_words=True),
        Claim("depth", falls, partial(compare, "depth", "generation")),
        Claim("kv-cache", Direction(True, 0), _kv_growth, "MB"),
        Claim("quantisation", Size(figures["q8_to_q4_bytes"]), _quantised_bytes),
        Claim("mmap", rises, _first_token),
        Claim("shared-pages", falls, _shared_pages),
        Claim("offload", falls, _partial_offload),
        Claim("native-build", gain, _native_build),
        Claim("concurrency", Size(figures["concurrent_speed_share"]), _two_requests),
        Claim("seven-b", speed, _seven_b, "tokens a second"),
    ]
