"""Measures the verify curve of a model in its engine."""

import math
import random
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from workbench.chats.transcript import Transcript
from workbench.core import store
from workbench.core.errors import WorkbenchWarning
from workbench.core.host import conditions, memory
from workbench.core.host.describe import machine
from workbench.core.progress import progress
from workbench.core.settings import is_quick
from workbench.core.statistics import centre
from workbench.models.curve import NOISY, VerifyCurve, noting
from workbench.models.session import CPU, LLAMA_CPP, Session

_LARGEST_PASS, _LARGEST_STORED, _LARGEST_QUICK = 65, 33, 9  # llama-server drafts up to 64 tokens
# Every size is timed up to the first of these that there is time for. After it come only the rungs,
# which lie on both sides of the sizes at which engines change kernels.
_DENSE_UP_TO = (17, 9)
_RUNGS = (12, 16, 17, 23, 32, 33, 47)
_ENOUGH_SWEEPS, _MOST_SWEEPS = 3, 6
_STORED_SECONDS, _STORED_DEPTH = 20, 256
_SHORT_PROMPT, _DEEPEST_CONTEXT = 128, 65536
# Most drafts are short, so an error there weighs most, and their passes are cheap to repeat.
_SMALL_BATCH, _SMALL_REPEATS = 12, 2
_PLAIN_EVERY = 4
_WORTH_ANOTHER_DEPTH = 256
_DRIFT_WINDOW = 15
_TIMEABLE_MS = 1
_OUTLIER = 0.3  # in log time


def curve_for(
    session: Session, transcripts: Sequence[Transcript], largest_pass: int = 0, seconds: float = 40
) -> VerifyCurve:
    """The curve over the depths that the transcripts reach, up to `largest_pass` at least.

    Its passes take about `seconds`, and filling the context twice that at most. A depth that takes
    longer to reach is estimated from two that do not. The session is loaded if it is not.
    """
    if not session.loaded:
        needed = max(len(one.prompt) + one.max_tokens for one in transcripts)
        with session.load(_context_that_fits(session, needed)):
            return curve_for(session, transcripts, largest_pass, seconds)
    longest_answer = max(one.max_tokens for one in transcripts)
    largest = max(_LARGEST_QUICK if is_quick() else _LARGEST_PASS, largest_pass)
    largest = max(2, min(largest, longest_answer - 1, session.ctx - 1))
    costs = _rough_costs(session, largest)
    shallowest = min(len(one.prompt) for one in transcripts)
    deepest = max(len(one.prompt) + len(one.answer) for one in transcripts)
    in_time = int(2000 * seconds / (costs[-1] / largest))
    high = max(0, min(deepest, session.ctx - max(largest, 3), in_time))
    out_of_reach = deepest > high + _WORTH_ANOTHER_DEPTH
    low = min(shallowest, high // 4 if out_of_reach else high)
    count = min(2 if is_quick() else 3, 1 + (high - low) // _WORTH_ANOTHER_DEPTH)
    dense, sweeps = _plan(costs, seconds)
    count = min(count, max(2, sweeps))
    depths = (
        np.linspace(low, high, count).astype(int).tolist() if count > 1 else [(low + high) // 2]
    )
    curve = measure_curve(session, depths, largest, max(1, sweeps // count), dense, seconds)
    return curve.reaching(deepest) if out_of_reach else curve


def _context_that_fits(session: Session, wanted: int) -> int:
    ctx = min(wanted, session.context_limit or wanted, _DEEPEST_CONTEXT)
    free = memory.available_bytes()
    while free and ctx > 4096 and session.model.memory_bytes(ctx) > free:
        ctx //= 2
    return ctx


def stored_curve(session: Session) -> VerifyCurve:
    """A short curve, measured once for each model, machine, engine and way of running it."""
    how = [session.model.content_hash, machine()["label"], session.threads, session.gpu_layers]
    how += session.answer_settings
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
    ctx = min(_STORED_DEPTH + _LARGEST_STORED, session.context_limit or 2**24)
    with session.load(ctx):
        largest = max(2, min(_LARGEST_QUICK if is_quick() else _LARGEST_STORED, ctx // 2))
        dense, sweeps = _plan(_rough_costs(session, largest), _STORED_SECONDS)
        depth = ctx - max(largest, 3)
        return measure_curve(session, [depth], largest, min(sweeps, _ENOUGH_SWEEPS), dense)


def _rough_costs(session: Session, largest: int) -> NDArray[np.float64]:
    """Of a pass of each size, from three. Many builds have a faster kernel for the largest."""
    session.fill_to(0)
    probes = sorted({1, min(8, largest), largest})
    times = [min(session.time_passes([size]).pass_ms[0] for _ in range(2)) for size in probes]
    return np.interp(range(1, largest + 1), probes, times).clip(1e-3)


def _plan(costs: NDArray[np.float64], seconds: float) -> tuple[int, int]:
    """Up to where every size is timed, and how many sweeps there is time for."""
    if is_quick():
        return _DENSE_UP_TO[-1], 1
    for dense in _DENSE_UP_TO:
        sizes = np.array(_sizes(len(costs), dense))
        # Each has single passes beside it: those that are timed, and a server's for the prompt.
        sweep_ms = costs[sizes - 1].sum() + 3 * len(sizes) * costs[0]
        if (sweeps := int(1000 * seconds / sweep_ms)) >= _ENOUGH_SWEEPS:
            break
    return dense, max(1, min(sweeps, _MOST_SWEEPS))


def _warm_up_sizes(session: Session, sizes: list[int]) -> list[int]:
    """Metal compiles a kernel for each range of sizes at its first use. The ranges change with
    the engine's version and the model's types, so on a GPU no size is left out.
    """
    return [1, max(sizes)] if session.device == CPU else sorted({1, *sizes})


def _sizes(largest_batch: int, dense: int) -> list[int]:
    sizes = [n for n in range(2, largest_batch + 1) if n <= dense or n in (*_RUNGS, largest_batch)]
    return sizes + [size for size in sizes if size <= min(dense, _SMALL_BATCH)] * _SMALL_REPEATS


def measure_curve(
    session: Session,
    depths: Sequence[int],
    largest_batch: int,
    sweeps: int,
    dense: int = _LARGEST_PASS,
    seconds: float = math.inf,
) -> VerifyCurve:
    """Times the batch sizes at each depth, in shuffled order: all of them up to `dense`.

    It makes fewer sweeps if they would take more than `seconds`.
    """
    sizes, order = _sizes(largest_batch, dense), random.Random(0)
    samples, timed, resize_ms = [], [], []
    session.prompt_reads.clear()
    with conditions.measuring():
        session.fill_to(depths[0])
        warm_up = _warm_up_sizes(session, sizes)
        with progress("Warming up each batch size", len(warm_up), "pass") as bar:
            for size in warm_up:
                session.time_passes([size])
                bar.advance()
        with progress("Timing verification", sweeps * len(depths) * len(sizes), "pass") as bar:
            for row, depth in enumerate(depths):  # Each depth once, since filling can take minutes.
                session.fill_to(depth)
                session.time_passes([max(sizes[:8])])  # The first pass after a fill is slow.
                shuffled = _shuffled(sizes, sweeps, seconds / len(depths), order)
                for at, size in enumerate(shuffled):
                    timed.append(session.time_passes([size]))
                    samples.append((row, size, timed[-1].pass_ms[0]))
                    if at % _PLAIN_EVERY == 0:
                        resized, *steady = session.time_passes([1, 1, 1]).pass_ms
                        samples += [(row, 1, ms) for ms in steady]
                        resize_ms.append(resized - centre(steady))
                    bar.advance()
        overlap = session.overlap()
        if not session.prompt_tokens_per_s:  # The depths were too shallow to tell.
            session.time_prompt(min(_SHORT_PROMPT, session.ctx - 1))
    table = without_drift(samples)
    spread = np.mean([abs(ms / table[row, size - 1] - 1) for row, size, ms in samples])
    if spread > NOISY and table.min() > _TIMEABLE_MS:
        warnings.warn(
            f"The model's passes varied by {spread:.0%}, so predictions will be rough. "
            "Close other programs, and measure again.",
            WorkbenchWarning,
            stacklevel=2,
        )
    curve = VerifyCurve(
        tuple(depths),
        tuple(map(tuple, table.round(4).tolist())),
        replays=not session.can_roll_back,
        provenance=session.provenance,
        spread=float(spread),
        resize_ms=max(0.0, centre(resize_ms)),
        checkpoint_ms=centre([times.checkpoint_ms for times in timed]),
        restore_ms=centre([times.restore_ms for times in timed]),
        prompt_tokens_per_s=session.prompt_tokens_per_s,
        overlap=overlap,
    )
    if len(set(sizes)) + 1 == largest_batch:
        return curve
    gaps = f"most sizes past {dense} are interpolated"
    return replace(curve, provenance=noting(curve.provenance, gaps))


def _shuffled(sizes: list[int], sweeps: int, seconds: float, order: random.Random) -> Iterator[int]:
    start = time.monotonic()
    for done in range(1, sweeps + 1):
        yield from order.sample(sizes, len(sizes))
        if (time.monotonic() - start) * (done + 1) / done > seconds:
            return


def without_drift(samples: list[tuple[int, int, float]]) -> NDArray[np.float64]:
    """A cost for each depth and batch size, from (depth's row, batch, ms) in the order timed.

    A machine's speed wanders by more than neighbouring sizes differ. So log time is split into
    three terms, each estimated in turn from what the others leave: one for each batch size, which
    may be as jagged as it likes; a smooth one for each depth; and the drift over time. Sizes that
    were not timed lie on straight lines between those that were.
    """
    rows, batches = (np.array([sample[at] for sample in samples]) for at in (0, 1))
    logs = np.log([sample[2] for sample in samples])
    sizes, columns = np.unique(batches, return_inverse=True)
    # Single tokens take another path through llama.cpp, so depth gets a term of their own.
    basis = np.column_stack([np.ones(len(sizes)), np.log(sizes), sizes == 1])
    shape = np.array([np.median(logs[batches == size]) for size in sizes])
    table, drift = np.tile(shape, (rows.max() + 1, 1)), np.zeros(len(logs))

    def left() -> NDArray[np.float64]:
        return np.clip(logs - drift - table[rows, columns], -_OUTLIER, _OUTLIER)

    for _ in range(8):
        for row in range(len(table)):
            here = rows == row
            table[row] += basis @ np.linalg.lstsq(basis[columns[here]], left()[here])[0]
        padded = np.pad(logs - table[rows, columns], _DRIFT_WINDOW // 2, "symmetric")
        drift = np.median(sliding_window_view(padded, _DRIFT_WINDOW), axis=1)
        for row in range(len(table)):
            drift[rows == row] -= drift[rows == row].mean()
        table += np.bincount(columns, left()) / np.bincount(columns)
    return np.array([np.interp(range(1, sizes[-1] + 1), sizes, row) for row in np.exp(table)])
