"""Verdicts, flags and estimates follow the numbers that they are given."""

import polars as pl
import pytest

import workbench as wb
from tests.models import tiny
from workbench.drafting.caches.records import DEFAULT_MEMORY_MB
from workbench.hardware import fits, flags, loading, roofline, sweeps
from workbench.hardware.cache_costs import tokens_to_amortise
from workbench.hardware.fits import estimate_cache
from workbench.models import footprint
from workbench.models.llama_bench import LlamaBenchTest
from workbench.results.folders import SavedRun
from workbench.study.ledger import cpu_guide
from workbench.study.ledger.evidence import NotTestable


def swept(name, **phases):
    """Each setting's speed, three times over, 2% apart, in an order that differs by setting."""
    rows = [
        {"sweep": name, "setting": str(setting), "repeat": repeat, "phase": phase}
        | {"value": setting if isinstance(setting, int) else None}
        | dict.fromkeys(
            ["tokens_per_s", "ms", "megabytes"], value * (0.98 + 0.02 * ((repeat + place) % 3))
        )
        for phase, values in phases.items()
        for place, (setting, value) in enumerate(values.items())
        for repeat in range(3)
    ]
    return pl.DataFrame(rows, schema=sweeps.SCHEMA)


def test_threads():
    frame = swept("threads", generation={1: 10, 4: 30, 8: 15}, prompt={1: 50, 4: 150, 8: 200})
    assert sweeps.threads_verdict(frame, 4, "performance").startswith(
        "Generation is fastest with 4 threads, at 30.0 tokens a second. The prompt is fastest with "
        "8 threads, at 200 tokens a second. Going past the performance cores, from 4 to 8, "
        "gives 0.5"
    )


def test_threads_that_cannot_be_told_apart_leave_the_default_in_verdict_and_flags(tmp_path):
    speeds = {1: 103, 2: 100, 4: 99}
    frame = swept("threads", generation=speeds, prompt=speeds)
    verdict = sweeps.threads_verdict(frame, 2, "physical")
    assert "no clear difference between 2 threads, at 100 tokens a second, and 1 or 4." in verdict
    assert "fastest" not in verdict and verdict.endswith("× (no clear difference).")
    model = wb.model(tiny.tiny_llama(tmp_path / "tiny.gguf"))
    assert flags.server_flags(frame, model, 2, None) == "-t 2 -np 1"


def test_no_thread_count_is_advised_that_the_plot_shows_to_be_slow(tmp_path):
    speeds = {1: 15.7, 2: 4.1, 4: 6.3}
    frame = swept("threads", generation=speeds, prompt=speeds)
    stalled = (pl.col("setting") == "1") & (pl.col("repeat") == 0)
    frame = frame.with_columns(tokens_per_s=pl.when(stalled).then(2.0).otherwise("tokens_per_s"))
    model = wb.model(tiny.tiny_llama(tmp_path / "tiny.gguf"))
    assert flags.server_flags(frame, model, 2, None) == "-np 1"
    assert "Generation varied too much to choose" in sweeps.threads_verdict(frame, 2, "physical")


@pytest.mark.parametrize(("half", "words"), [(5, "Offloading 8 is slower"), (15, "No partial")])
def test_partial_offload(half, words):
    speeds = {0: 10, 8: half, 17: 40}
    verdict = sweeps.gpu_layers_verdict(swept("gpu_layers", generation=speeds, prompt=speeds))
    assert "4.00×" in verdict and words in verdict


@pytest.mark.parametrize(
    ("speed", "cache_mb", "words"),
    [
        (90, 32, "it is bound by memory"),
        (30, 32, "bound more by compute"),
        (52, 32, "cannot tell whether"),
        (150, None, "beats the ceiling"),
        (300, 128, "fit the 128 MB CPU cache"),
    ],
)
def test_what_binds_generation(speed, cache_mb, words):
    frame = pl.DataFrame(
        {"batch": [1, 64], "tokens_per_s": [speed, 640], "ceiling_tokens_per_s": [100, 6400]}
    ).with_columns(read_mb=100.0)
    frame = pl.concat(frame.with_columns(pl.col("tokens_per_s") * x) for x in (0.95, 1.0, 1.05))
    verdict = roofline.roofline_verdict(frame, cache_mb and cache_mb * 10**6)
    assert words in verdict and verdict.endswith("10% of the bandwidth, and is bound by compute.")


@pytest.mark.parametrize(
    ("load", "first", "words"),
    [(500, 10, "while opening"), (50, 400, "in page faults"), (50, 10, "nothing clear")],
)
def test_where_a_cold_start_pays(load, first, words):
    frame = swept(
        "start",
        load={"cold": load, "warm": 50},
        first_token={"cold": first, "warm": 10},
        next_token={"cold": 9, "warm": 9},
    )
    assert words in loading.start_verdict(frame)


def test_repacked_weights_count_against_every_process():
    log = (
        "load_tensors:   CPU_Mapped model buffer size =   136.40 MiB\n"
        "load_tensors:   CPU_REPACK model buffer size =   100.00 MiB\n"
    )
    frame = swept("shared_pages", private_memory={"first process": 260, "second process": 125})
    verdict = loading.shared_pages_verdict(frame, 145, loading.unmapped_megabytes(log))
    assert "repacks 105 MB of the 145 MB" in verdict
    assert "they share the weights" in loading.shared_pages_verdict(frame, 145, 0)


def judged(*frames):
    claim = next(claim for claim in cpu_guide.claims() if claim.id == "depth")
    return claim.measure(SavedRun("run", {}, {"sweeps": pl.concat(frames)})).value


def test_the_cpu_guide_is_judged_on_cpu_timings_alone():
    depth = swept("depth", generation={0: 100, 512: 50})
    assert judged(depth.with_columns(device=pl.lit("CPU"))) == pytest.approx(0.5)
    with pytest.raises(NotTestable, match=r"timed on Metal.*--cpu-only"):
        judged(depth.with_columns(device=pl.lit("Metal")))


def test_results_with_no_device_are_judged_unless_they_show_a_gpu():
    depth, offload = (swept(name, generation={0: 100, 3: 50}) for name in ("depth", "gpu_layers"))
    assert judged(depth) == pytest.approx(0.5)
    with pytest.raises(NotTestable, match="timed on a GPU"):
        judged(depth, offload)


@pytest.mark.parametrize(
    ("record", "name"),
    [
        ({"backends": "MTL,BLAS", "gpu_info": "Apple M4", "n_gpu_layers": 99}, "Metal"),
        ({"backends": "BLAS,Metal", "gpu_info": "Apple M1", "n_gpu_layers": 0}, "CPU"),
        ({"backends": "CUDA", "gpu_info": "", "n_gpu_layers": 99}, "CPU"),
        ({"backends": "BLAS", "gpu_info": "", "n_gpu_layers": 99}, "CPU"),
    ],
)
def test_the_device_of_a_llama_bench_test(record, name):
    assert LlamaBenchTest(record, 0, 8, 0, [1.0]).device == name


def test_start_up_stops_mattering_at_a_hundredth():
    assert tokens_to_amortise(2658, 11.4) == 23316


def test_flags_leave_the_defaults_unless_clearly_beaten(tmp_path):
    model = wb.model(tiny.tiny_llama(tmp_path / "tiny.gguf", context_length=131072))
    frame = pl.concat(
        [
            swept("threads", generation={2: 101, 4: 100, 8: 50}, prompt={2: 1, 4: 2, 8: 3}),
            swept("batch", prompt={64: 130, 512: 100}),
            swept("gpu_layers", generation={0: 10, 3: 40}),
        ]
    )
    assert flags.server_flags(frame, model, 4, 2**34) == "-t 4 -tb 8 -ub 64 -np 1"
    assert flags.server_flags(frame.filter(sweep="none"), model, 4, None) == "-np 1"
    assert flags.largest_context(model, model.memory_bytes(4096) * 3 // 2) == 4096


def test_the_context_is_named_only_where_the_server_would_not_fit_it(tmp_path):
    model = wb.model(tiny.tiny_llama(tmp_path / "tiny.gguf", context_length=131072))
    frame = swept("gpu_layers", generation={0: 40, 3: 10})
    assert flags.server_flags(frame, model, 4, 2**34) == "-ngl 0 -c 32768 -np 1"


def test_the_server_keeps_only_a_window_of_sliding_layers():
    shape = {"block_count": 6, "attention.head_count": 1, "embedding_length": 64}
    header = {f"gemma3.{key}": to for key, to in shape.items()} | {"general.architecture": "gemma3"}
    assert footprint.saved_by_windows(header, 8192) == 0
    header["gemma3.attention.sliding_window"] = 512
    kept = footprint.kv_bytes(header, 8192) - footprint.saved_by_windows(header, 8192)
    assert kept == (8192 + 5 * 1024) * 2 * 64 * 2
    assert footprint.saved_by_windows(header, 1024) == 0


def measured_caches(sizes=(1.0, 2.0, 4.0)):
    rows = [
        {"action": action, "format": format, "corpus_mb": size, "file_mb": 2 * size**0.75}
        | {"ngrams": int(1e5 * size**0.5), "peak_mb": peak}
        for format, blow_up in {"llama": 6, "constmap": 1, "native": 1}.items()
        for size in sizes
        for action, peak in {"load": blow_up * 2 * size**0.75, "build": 20 * size**0.5}.items()
    ]
    return pl.DataFrame(rows)


def test_the_cache_fit_extends_the_trend_and_knows_the_builders_budget():
    near, far = (estimate_cache(measured_caches(), "llama", size) for size in (16, 1e6))
    assert (near.file_mb, near.load_mb, near.build_mb) == pytest.approx((16, 96, 80))
    assert far.build_mb == DEFAULT_MEMORY_MB
    assert estimate_cache(measured_caches(), "constmap", 1e6).build_mb > DEFAULT_MEMORY_MB


def test_no_cache_is_estimated_far_beyond_the_text_that_was_measured():
    assert set(fits.what_fits(measured_caches())["corpus_mb"]) == {16}
    assert set(fits.what_fits(measured_caches([100.0, 200.0]))["corpus_mb"]) == {541}


def test_what_fits_shrinks_with_context_and_with_a_bloated_cache():
    def largest(tier, format, **settings):
        frame = fits.what_fits(measured_caches([1e3, 1e5]), **settings)
        return fits.largest_fitting(frame.filter(tier=tier))[format].split()[0]

    assert [largest(f"{size} GB", "native") for size in (8, 16, 32, 64)] == [
        "7B",
        "14B",
        "32B",
        "70B",
    ]
    assert largest("16 GB", "native", ctx=32768) == "7B"
    assert largest("8 GB", "llama") == "3B"
    assert largest("8 GB", "llama", corpus_mb=0) == "7B"
    assert largest("8 GB", "llama", corpus_mb=1e5) == "no"
