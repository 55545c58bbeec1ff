"""Measures the verify curve of a model in its engine."""

import random
import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript
from workbench.core import store
from workbench.core.errors import WorkbenchWarning
from workbench.core.host import conditions
from workbench.core.host.describe import machine
from workbench.core.progress import progress
from workbench.core.settings import is_quick
from workbench.core.statistics import centre
from workbench.models.curve import NOISY, VerifyCurve
from workbench.models.session import CPU, LLAMA_CPP, Session


class _Plan(NamedTuple):
    largest_batch: int
    depths: int
    sweeps: int


# The first plan that fits the time is taken. llama-server's defaults draft up to 64 tokens.
_QUICK_PLAN = _Plan(9, 1, 1)
_PLANS = (
    _Plan(65, 3, 2),
    _Plan(65, 2, 1),
    _Plan(65, 1, 1),
    _Plan(33, 2, 1),
    _Plan(17, 2, 1),
    _QUICK_PLAN,
)
_STORED_PLANS = (_Plan(33, 1, 3), _Plan(17, 1, 2), _QUICK_PLAN)
_BUDGET_S, _STORED_BUDGET_S = 100, 20
_STORED_DEPTH = 256
# A logged chat may be far deeper than is worth filling a context for.
_DEEPEST_TIMING = 8192
# Most drafts are short, so an error there weighs most, and their passes are cheap to repeat.
_SMALL_BATCH, _SMALL_REPEATS = 12, 2
_PLAIN_EVERY = 4
_WORTH_ANOTHER_DEPTH = 64
_DRIFT_WINDOW = 15
_TIMEABLE_MS = 1
_OUTLIER = 0.3  # in log time


def curve_for(
    session: Session, transcripts: Sequence[Transcript], largest_pass: int = 0
) -> VerifyCurve:
    """The curve over the depths that the transcripts reach, up to `largest_pass` at least.

    A session that is not loaded is loaded for the while.
    """
    if not session.loaded:
        needed = max(len(one.prompt) + one.max_tokens for one in transcripts)
        with session.load(min(needed, session.model.context_length or needed, _DEEPEST_TIMING)):
            return curve_for(session, transcripts, largest_pass)
    plan = _affordable(session, _PLANS, _BUDGET_S)
    longest_answer = max(one.max_tokens for one in transcripts)
    largest = max(2, min(max(plan.largest_batch, largest_pass), longest_answer - 1))
    deepest = max(0, session.ctx - max(largest, 3))
    low = min(deepest, *(len(one.prompt) for one in transcripts))
    high = min(deepest, max(len(one.prompt) + len(one.answer) for one in transcripts))
    count = min(plan.depths, 1 + (high - low) // _WORTH_ANOTHER_DEPTH)
    depths = (
        np.linspace(low, high, count).astype(int).tolist() if count > 1 else [(low + high) // 2]
    )
    return measure_curve(session, depths, largest, sweeps=plan.depths * plan.sweeps // count)


def stored_curve(session: Session) -> VerifyCurve:
    """A short curve, measured once for each model, machine, engine and way of running it."""
    how = session.model.content_hash, machine()["label"], session.threads, session.gpu_layers
    # The share on the CPU is told by gpu_layers already.
    device = session.device.removesuffix(f" + {CPU}")
    _, power_mode = conditions.power()
    # The first number is that of the key's form. It stays when the file's version changes.
    key = store.key_of(2, *how, is_quick(), device, session.engine, power_mode)
    first_key = store.key_of(1, *how, is_quick())

    def make(path: Path) -> None:
        # The first release had one engine, and did not say which version of it had run. Its curve
        # moves to today's key, so that the next upgrade of the engine is measured anew.
        if session.name == LLAMA_CPP and (old := store.find_stored("curves", first_key, ".json")):
            old.replace(path)
        else:
            path.write_text(_short_curve(session).to_json())

    path = store.stored("curves", key, ".json", make)
    curve = VerifyCurve.from_json(path.read_text())
    if curve.spread > NOISY:
        path.unlink(missing_ok=True)  # good enough for now, but not to keep
    return curve


def _short_curve(session: Session) -> VerifyCurve:
    ctx = min(_STORED_DEPTH + _STORED_PLANS[0].largest_batch, session.model.context_length or 2**24)
    with session.load(ctx):
        plan = _affordable(session, _STORED_PLANS, _STORED_BUDGET_S)
        largest = max(2, min(plan.largest_batch, ctx // 2))
        return measure_curve(session, [ctx - max(largest, 3)], largest, plan.sweeps)


def _affordable(session: Session, plans: Sequence[_Plan], seconds: float) -> _Plan:
    if is_quick():
        return _QUICK_PLAN
    session.fill_to(0)
    probes = [min(16, session.ctx)]
    token_ms = [_token_ms(session, probes[0])]
    # Many builds change to a faster kernel for large batches, so those get a probe of their own.
    longest = min(plans[0].largest_batch, session.ctx)
    if longest > 16 and token_ms[0] * longest < 50 * seconds:
        probes.append(longest)
        token_ms.append(_token_ms(session, longest))
    for plan in plans:
        sizes = _warm_up_sizes(session, plan.largest_batch)
        sizes += _sizes(plan.largest_batch) * plan.depths * plan.sweeps
        if np.dot(sizes, np.interp(sizes, probes, token_ms)) < 1000 * seconds:
            return plan
    return plans[-1]


def _token_ms(session: Session, size: int) -> float:
    return min(session.time_passes([size]).pass_ms[0] for _ in range(2)) / size


def _warm_up_sizes(session: Session, largest_batch: int) -> list[int]:
    """Metal compiles a kernel for each range of sizes at its first use. The ranges change with
    the engine's version and the model's types, so on a GPU no size is left out.
    """
    return [1, largest_batch] if session.device == CPU else list(range(1, largest_batch + 1))


def _sizes(largest_batch: int) -> list[int]:
    sizes = list(range(2, largest_batch + 1))
    return sizes + sizes[: _SMALL_BATCH - 1] * _SMALL_REPEATS


def measure_curve(
    session: Session, depths: Sequence[int], largest_batch: int, sweeps: int
) -> VerifyCurve:
    """Times every batch size at each depth, in shuffled order."""
    sizes, order = _sizes(largest_batch), random.Random(0)
    samples, timed, resize_ms = [], [], []
    with conditions.measuring():
        session.fill_to(depths[0])
        warm_up = _warm_up_sizes(session, largest_batch)
        with progress("Warming up each batch size", len(warm_up), "pass") as bar:
            for size in warm_up:
                session.time_passes([size])
                bar.advance()
        with progress("Timing verification", sweeps * len(depths) * len(sizes), "pass") as bar:
            for _, row in product(range(sweeps), range(len(depths))):
                session.fill_to(depths[row])
                session.time_passes([largest_batch])  # The first pass after a fill is slow.
                for at, size in enumerate(order.sample(sizes, len(sizes))):
                    timed.append(session.time_passes([size]))
                    samples.append((row, size, timed[-1].pass_ms[0]))
                    if at % _PLAIN_EVERY == 0:
                        resized, *steady = session.time_passes([1, 1, 1]).pass_ms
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
        replays=not session.can_roll_back,
        provenance=session.provenance,
        spread=float(spread),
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
