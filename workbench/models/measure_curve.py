"""Measures the verify curve of a loaded model."""

import random
import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from workbench.chats.requests import Request
from workbench.core import settings, store
from workbench.core.errors import WorkbenchWarning
from workbench.core.host import conditions
from workbench.core.host.describe import machine
from workbench.core.progress import progress
from workbench.core.provenance import MEASURED
from workbench.core.statistics import centre
from workbench.models.curve import CURVE_VERSION, NOISY, VerifyCurve
from workbench.models.engine import CPU, Engine, LoadedModel
from workbench.speculation.drafters.configured import ConfiguredDrafter

# The largest batch, depths and sweeps, of which the first that fits the time is taken.
# llama-server's defaults draft up to 64 tokens.
_PLANS = ((65, 3, 2), (65, 2, 1), (65, 1, 1), (33, 2, 1), (17, 2, 1), (9, 1, 1))
_QUICK_PLAN, _STORED_PLAN = (9, 1, 1), (33, 1, 3)
_BUDGET_S, _STORED_BUDGET_S = 100, 20
_STORED_DEPTH = 256
# Most drafts are short, so an error there weighs most, and their passes are cheap to repeat.
_SMALL_BATCH, _SMALL_REPEATS = 12, 2
_PLAIN_EVERY = 4
_WORTH_ANOTHER_DEPTH = 64
_DRIFT_WINDOW = 15
_TIMEABLE_MS = 1
_OUTLIER = 0.3  # in log time


def curve_for(
    loaded: LoadedModel, transcripts: list[Request], needed: list[ConfiguredDrafter]
) -> VerifyCurve:
    """The curve over the depths that the transcripts reach, as long as `needed` can draft."""
    plan = _affordable(loaded, _PLANS, _BUDGET_S)
    largest = max([plan[0], *(one.longest_draft + 1 for one in needed if not one.needs_curve)])
    largest = max(2, min(largest, max(one.max_tokens for one in transcripts) - 1))
    deepest = max(0, loaded.ctx - max(largest, 3))
    low = min(deepest, *(len(one.prompt) for one in transcripts))
    high = min(deepest, max(len(one.prompt) + len(one.answer) for one in transcripts))
    count = min(plan[1], 1 + (high - low) // _WORTH_ANOTHER_DEPTH)
    depths = (
        np.linspace(low, high, count).astype(int).tolist() if count > 1 else [(low + high) // 2]
    )
    return measure_curve(loaded, depths, largest, sweeps=plan[1] * plan[2] // count)


def stored_curve(engine: Engine) -> VerifyCurve:
    """A short curve, measured once for each model, machine, engine and way of running it."""
    ctx = min(_STORED_DEPTH + _STORED_PLAN[0], engine.model.context_length or 2**24)

    def measured() -> str:
        with engine.load(ctx) as loaded:
            plan = _affordable(loaded, [_STORED_PLAN, (17, 1, 2), _QUICK_PLAN], _STORED_BUDGET_S)
            largest = max(2, min(plan[0], ctx // 2))
            return measure_curve(loaded, [ctx - max(largest, 3)], largest, plan[2]).to_json()

    how = machine()["label"], engine.threads, engine.gpu_layers, settings.defaults().quick
    _, power_mode = conditions.power()
    where = engine.device(), engine.label(), power_mode
    key = store.key_of(CURVE_VERSION, engine.model.content_hash, *how, *where)
    path = store.stored("curves", key, ".json", lambda path: path.write_text(measured()))
    curve = VerifyCurve.from_json(path.read_text())
    if curve.spread > NOISY:
        path.unlink(missing_ok=True)  # good enough for now, but not to keep
    return curve


def _affordable(
    loaded: LoadedModel, plans: Sequence[tuple[int, int, int]], seconds: float
) -> tuple[int, int, int]:
    if settings.defaults().quick:
        return _QUICK_PLAN
    loaded.fill_to(0)
    probes = [min(16, loaded.ctx)]
    token_ms = [_token_ms(loaded, probes[0])]
    # Many builds change to a faster kernel for large batches, so those get a probe of their own.
    if (longest := min(plans[0][0], loaded.ctx)) > 16 and token_ms[0] * longest < 50 * seconds:
        probes.append(longest)
        token_ms.append(_token_ms(loaded, longest))
    for largest, depths, sweeps in plans:
        sizes = _warm_up_sizes(loaded, largest) + _sizes(largest) * depths * sweeps
        if np.dot(sizes, np.interp(sizes, probes, token_ms)) < 1000 * seconds:
            return largest, depths, sweeps
    return plans[-1]


def _token_ms(loaded: LoadedModel, size: int) -> float:
    return min(loaded.time_passes([size]).pass_ms[0] for _ in range(2)) / size


def _warm_up_sizes(loaded: LoadedModel, largest_batch: int) -> list[int]:
    """Metal compiles a kernel for each range of sizes at its first use. The ranges change with
    the engine's version and the model's types, so on a GPU no size is left out.
    """
    return [1, largest_batch] if loaded.device == CPU else list(range(1, largest_batch + 1))


def _sizes(largest_batch: int) -> list[int]:
    sizes = list(range(2, largest_batch + 1))
    return sizes + sizes[: _SMALL_BATCH - 1] * _SMALL_REPEATS


def measure_curve(
    loaded: LoadedModel, depths: Sequence[int], largest_batch: int, sweeps: int
) -> VerifyCurve:
    """Times every batch size at each depth, in shuffled order."""
    sizes, order = _sizes(largest_batch), random.Random(0)
    samples, timed, resize_ms = [], [], []
    with conditions.measuring():
        loaded.fill_to(depths[0])
        warm_up = _warm_up_sizes(loaded, largest_batch)
        with progress("Warming up each batch size", len(warm_up), "pass") as bar:
            for size in warm_up:
                loaded.time_passes([size])
                bar.advance()
        with progress("Timing verification", sweeps * len(depths) * len(sizes), "pass") as bar:
            for _, row in product(range(sweeps), range(len(depths))):
                loaded.fill_to(depths[row])
                loaded.time_passes([largest_batch])  # The first pass after a fill is slow.
                for at, size in enumerate(order.sample(sizes, len(sizes))):
                    timed.append(loaded.time_passes([size]))
                    samples.append((row, size, timed[-1].pass_ms[0]))
                    if at % _PLAIN_EVERY == 0:
                        resized, *steady = loaded.time_passes([1, 1, 1]).pass_ms
                        samples += [(row, 1, ms) for ms in steady]
                        resize_ms.append(resized - centre(steady))
                    bar.advance()
    table = without_drift(samples)
    spread = np.mean([abs(ms / table[row, size - 1] - 1) for row, size, ms in samples])
    if spread > NOISY and table.min() > _TIMEABLE_MS:
        warnings.warn(
            f"The model's passes varied by {spread:.0%}, so predictions will be rough. "
            "Close other programs, and measure again.",
            WorkbenchWarning,
            stacklevel=2,
        )
    return VerifyCurve(
        tuple(depths),
        tuple(map(tuple, table.round(4).tolist())),
        replays=not loaded.can_roll_back,
        source=MEASURED.source,
        spread=float(spread),
        device=loaded.device,
        engine=loaded.engine,
        resize_ms=max(0.0, centre(resize_ms)),
        checkpoint_ms=centre([times.checkpoint_ms for times in timed]),
        restore_ms=centre([times.restore_ms for times in timed]),
    )


def without_drift(samples: list[tuple[int, int, float]]) -> NDArray[np.float64]:
    """A cost for each depth and batch size, from (depth's row, batch, ms) in the order timed.

    A machine's speed wanders by more than neighbouring sizes differ. So log time is split into
    three terms, each estimated in turn from what the others leave: one for each batch size, which
    may be as jagged as it likes; a smooth one for each depth; and the drift over time.
    """
    rows, batches = (np.array([sample[at] for sample in samples]) for at in (0, 1))
    logs = np.log([sample[2] for sample in samples])
    sizes = np.arange(1, batches.max() + 1)
    # Single tokens take another path through llama.cpp, so depth gets a term of their own.
    basis = np.column_stack([np.ones(len(sizes)), np.log(sizes), sizes == 1])
    shape = np.array([np.median(logs[batches == size]) for size in sizes])
    table, drift = np.tile(shape, (rows.max() + 1, 1)), np.zeros(len(logs))

    def left() -> NDArray[np.float64]:
        return np.clip(logs - drift - table[rows, batches - 1], -_OUTLIER, _OUTLIER)

    for _ in range(8):
        for row in range(len(table)):
            here = rows == row
            table[row] += basis @ np.linalg.lstsq(basis[batches[here] - 1], left()[here])[0]
        padded = np.pad(logs - table[rows, batches - 1], _DRIFT_WINDOW // 2, "symmetric")
        drift = np.median(sliding_window_view(padded, _DRIFT_WINDOW), axis=1)
        for row in range(len(table)):
            drift[rows == row] -= drift[rows == row].mean()
        table += np.bincount(batches - 1, left()) / np.bincount(batches - 1)
    return np.exp(table)
