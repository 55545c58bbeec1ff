"""The generation cost of larger models, estimated from memory bandwidth."""

import math
from numbers import Real

import polars as pl

from workbench.errors import InputError
from workbench.hardware import verdicts
from workbench.hardware.bandwidth import best_bandwidth, measure_bandwidth
from workbench.hardware.bench import QUICK, SMALLEST, Bench, Finding
from workbench.hardware.typical_models import TYPICAL_MODELS
from workbench.models import footprint
from workbench.settings import quick
from workbench.token_ids import whole_number


def project_generation(*, bandwidth_gb_s: float | None = None, depth: int = 512) -> pl.DataFrame:
    """The most tokens a second that bandwidth allows dense Q4_K_M models of 1B to 70B.

    A row per model, shaped like `time_generation`'s, so one of them can go to `amdahl`. It needs
    no model. Without `bandwidth_gb_s`, the bandwidth that this machine's CPU reaches is measured.
    """
    depth = whole_number("depth", depth, 0, 2**23)
    if bandwidth_gb_s is None:
        frame = measure_bandwidth(SMALLEST if quick() else QUICK)
        return _projected(best_bandwidth(frame)[0], depth, "measured here")
    if not isinstance(bandwidth_gb_s, Real) or not 0 < bandwidth_gb_s < math.inf:
        raise InputError(f"bandwidth_gb_s must be a positive number, not {bandwidth_gb_s!r}.")
    return _projected(float(bandwidth_gb_s), depth, "as given")


def _projected(gb_s: float, depth: int, origin: str) -> pl.DataFrame:
    rows = []
    for model in TYPICAL_MODELS:
        read = model.read_bytes + depth * footprint.kv_bytes_per_token(model.metadata)
        rows.append(
            {
                "model": model.name,
                "repeat": 0,
                "depth": depth,
                "tokens": 1,
                "ms_per_token": read / gb_s / 1e6,
                "tokens_per_s": gb_s * 1e9 / read,
                "source": f"estimated (the ceiling at {gb_s:.1f} GB/s, {origin})",
                "parameters_b": model.parameters / 1e9,
                "weights_gb": model.size_bytes / 1e9,
                "bandwidth_gb_s": gb_s,
            }
        )
    return pl.DataFrame(rows)


def bandwidth_part(bench: Bench) -> Finding:
    model = bench.chosen_model
    frame = measure_bandwidth(bench.effort, model.size_bytes if model else None)
    projections = _projected(best_bandwidth(frame)[0], 512, "measured here")
    tables = {"bandwidth": frame, "projections": projections}
    return Finding(verdicts.bandwidth(frame, projections), tables)
