"""Measures the verify curve of a loaded model."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from workbench import settings, store
from workbench.host.describe import machine
from workbench.models.session import Session
from workbench.models.timing import fill_to, filler
from workbench.progress import progress
from workbench.speculation.curve import CURVE_VERSION, VerifyCurve
from workbench.speculation.requests import Request
from workbench.speculation.setup import Engine

# Most drafts are short, so an error there weighs most, and their passes are cheap to repeat.
_SMALL_BATCH, _SMALL_REPEATS = 12, 3
_PLAIN_EVERY = 4
_WORTH_ANOTHER_DEPTH = 128
_STORED_BATCH, _STORED_DEPTH = 32, 256


def measure_curve(
    session: Session, depths: Sequence[int], largest_batch: int, sweeps: int
) -> VerifyCurve:
    """Times every batch size at each depth, in shuffled order, and keeps the medians."""
    sizes = [*range(2, largest_batch + 1)]
    sizes += sizes[: _SMALL_BATCH - 1] * (_SMALL_REPEATS - 1)
    order = random.Random(0)
    extras: dict[str, list[float]] = defaultdict(list)
    rows = []
    with progress("Timing verification", len(depths) * sweeps * len(sizes), "pass") as bar:
        for depth in depths:
            fill_to(session, depth)
            _time_passes(session, [largest_batch], defaultdict(list))  # warm-up
            samples: dict[int, list[float]] = defaultdict(list)
            for at, size in enumerate(order.sample(sizes * sweeps, len(sizes) * sweeps)):
                samples[size] += _time_passes(session, [size], extras)
                if at % _PLAIN_EVERY == 0:
                    resized, *steady = _time_passes(session, [1, 1, 1], extras)
                    samples[1] += steady
                    extras["resize_ms"].append(resized - statistics.mean(steady))
                bar.advance()
            rows.append(tuple(statistics.median(samples[size]) for size in sorted(samples)))
    medians = {name: max(0.0, statistics.median(times)) for name, times in extras.items()}
    replays = not session.can_roll_back
    return VerifyCurve(
        tuple(depths), tuple(rows), replays=replays, source="measured here", **medians
    )


def curve_for(session: Session, transcripts: list[Request], longest_draft: int) -> VerifyCurve:
    """The curve over the depths that these transcripts reach, for the drafts that they allow."""
    largest = max(2, min(longest_draft + 1, max(one.max_tokens for one in transcripts) - 1))
    deepest = max(0, session.ctx - max(largest, 3))
    low = min(deepest, *(len(one.prompt) for one in transcripts))
    high = min(deepest, max(len(one.prompt) + len(one.answer) for one in transcripts))
    middle = (low + high) // 2
    if settings.quick() or high - low < _WORTH_ANOTHER_DEPTH:
        return measure_curve(session, [middle], largest, sweeps=1 if settings.quick() else 3)
    return measure_curve(session, [low, middle, high], largest, sweeps=2)


def _time_passes(session: Session, sizes: list[int], extras: dict[str, list[float]]) -> list[float]:
    """Runs passes one after another, then returns the session to where it was."""
    batches = [filler(session, size).tolist() for size in sizes]
    marks = [time.perf_counter()]
    before = session.checkpoint()
    marks.append(time.perf_counter())
    for batch in batches:
        session.decode(batch, logits="all").argmax(axis=1)
        marks.append(time.perf_counter())
    session.restore(before)
    marks.append(time.perf_counter())
    saving, *passes, restoring = (1000 * (b - a) for a, b in pairwise(marks))
    if not session.can_roll_back:
        extras["checkpoint_ms"].append(saving)
        extras["restore_ms"].append(restoring)
    return passes


def stored_curve(engine: Engine) -> VerifyCurve:
    """A short curve, measured once for each model, machine and number of threads."""
    model = engine.model
    ctx = min(_STORED_DEPTH + _STORED_BATCH, model.context_length or 2**24)
    batch = max(2, min(_STORED_BATCH, ctx // 2))

    def measured() -> str:
        with engine.session(ctx) as session:
            return measure_curve(session, [ctx - max(batch, 3)], batch, sweeps=2).to_json()

    how = machine()["label"], engine.threads, engine.gpu_layers
    key = store.key_of(CURVE_VERSION, model.content_hash, *how)
    path = store.stored("curves", key, ".json", lambda path: path.write_text(measured()))
    return VerifyCurve.from_json(path.read_text())
