"""How much work is done when the caller does not say: the full sizes, or the quick ones."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Size = TypeVar("Size")


@dataclass(frozen=True)
class Defaults:
    quick: bool = False  # for work that plans its own sizes, and to label a rough result
    static_mb: float = math.inf
    replay_mb: float = math.inf
    advice_static_mb: float = math.inf
    # Benchmarks that someone waits for: the lesson on stages, the workshop, a stage of one's own.
    lesson_sizes_mb: tuple[float, ...] = (0, 0.5, 2, 7)
    lesson_text_mb: float = 0.2
    lesson_repeats: int = 3
    trial_mb: tuple[float, float] = (25, 0.12)  # static, text
    trial_repeats: int = 7
    generation: tuple[int, int, int] = (5, 64, 512)  # repeats, tokens, depth
    comparison: tuple[int, int] = (192, 5)  # tokens, repeats
    advice: tuple[int, int, int] = (192, 4, 3)  # tokens, prompts, repeats


FULL = Defaults()
QUICK = Defaults(
    quick=True,
    static_mb=1,
    replay_mb=0.15,
    advice_static_mb=0.3,
    lesson_sizes_mb=(0, 0.3, 1),
    lesson_text_mb=0.04,
    lesson_repeats=2,
    trial_mb=(1, 0.04),
    trial_repeats=2,
    generation=(3, 8, 32),
    comparison=(32, 2),
    advice=(24, 1, 1),
)
_asked = ContextVar("quick", default=False)


def is_quick() -> bool:
    """True inside `quick_mode`, or when WORKBENCH_QUICK is set."""
    return _asked.get() or os.environ.get("WORKBENCH_QUICK", "") not in ("", "0")


def sized(full: Size, quick: Size) -> Size:
    """Whichever applies now. Call it when the work starts, not when a module is imported."""
    return quick if is_quick() else full


def defaults() -> Defaults:
    """QUICK inside `quick_mode`, or when WORKBENCH_QUICK is set, and otherwise FULL."""
    return sized(FULL, QUICK)


def lesson_sizes() -> tuple[list[float], float, int]:
    """Static sizes in MB, MB of text, and repeats, for a benchmark short enough to wait for."""
    sizes = defaults()
    return list(sizes.lesson_sizes_mb), sizes.lesson_text_mb, sizes.lesson_repeats


@contextmanager
def quick_mode(wanted: bool = True) -> Iterator[None]:
    """What `--quick` does, for the length of a block."""
    token = _asked.set(wanted or _asked.get())
    try:
        yield
    finally:
        _asked.reset(token)
