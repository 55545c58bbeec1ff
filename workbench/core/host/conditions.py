"""What would make a timing here misleading: other work, a battery, a low-power mode."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import psutil

from workbench.core.errors import WorkbenchWarning
from workbench.core.host import engine_build
from workbench.core.host.probes import UNKNOWN, output_of, text_of
from workbench.core.host.processor import processor

# llama.cpp's threads wait for one another, so losing part of one core stalls them all.
_BUSY_CORES = 0.5
_BUSY_SHARE = 0.15
# How long a reading serves, so that a widget does not wait for one at every move of a slider.
_POWER_SECONDS, _BUSY_SECONDS = 2, 20

_readings: dict[Callable[[], Any], tuple[float, Any]] = {}
_announced: ContextVar[list[str] | None] = ContextVar("announced", default=None)


def power_source(battery_report: str) -> str:
    """From `pmset -g batt`: "battery", "mains" or "unknown"."""
    match = re.search(r"drawing from '(\w+) Power'", battery_report)
    return UNKNOWN if not match else "mains" if match[1] == "AC" else "battery"


def power_mode(settings: str) -> str:
    """From `pmset -g`: "low", "normal" or "unknown". Macs with a high-power mode say powermode."""
    match = re.search(r"^\s*(?:low)?powermode\s+(\d)", settings, re.MULTILINE)
    return UNKNOWN if not match else "low" if match[1] == "1" else "normal"


def linux_power(root: Path = Path("/")) -> tuple[str, str]:
    states = [
        text_of(supply / "status")
        for supply in root.glob("sys/class/power_supply/*")
        # A wireless mouse has a battery too.
        if text_of(supply / "type") == "Battery" and text_of(supply / "scope") != "Device"
    ]
    source = "battery" if "Discharging" in states else "mains" if any(states) else UNKNOWN
    profile = text_of(root / "sys/firmware/acpi/platform_profile")
    return source, "low" if profile in ("low-power", "quiet") else "normal" if profile else UNKNOWN


def busy_cores() -> float | None:
    """The cores' worth of work going on while this thread sleeps for a moment."""
    try:
        return sum(psutil.cpu_percent(interval=0.3, percpu=True)) / 100
    except (OSError, ValueError, psutil.Error):
        return None


def power() -> tuple[str, str]:
    """The source and the mode."""
    if sys.platform != "darwin":
        return linux_power()
    source = power_source(output_of("/usr/bin/pmset", "-g", "batt"))
    return source, power_mode(output_of("/usr/bin/pmset", "-g"))


def _recent(probe: Callable[[], Any], seconds: float) -> Any:
    if probe not in _readings or time.monotonic() > _readings[probe][0]:
        _readings[probe] = (time.monotonic() + seconds, probe())
    return _readings[probe][1]


def _stays_busy() -> bool:
    """Looks twice, since a browser that draws the last cell's figure is busy only briefly."""
    most = max(_BUSY_CORES, _BUSY_SHARE * (processor().logical_cores or 0))
    return all((busy_cores() or 0) > most for _ in range(2))


def cautions(*, recent: bool = False) -> list[str]:
    """A sentence for each reason to doubt a timing taken now. `recent` readings may be reused."""
    source, mode = _recent(power, _POWER_SECONDS) if recent else power()
    sentences = []
    if engine_build.running():  # A reading of our own compile would outlive it.
        sentences.append(
            "llama-cpp-python is being installed in the background, so timings will be slow and "
            "uneven until its compile ends. Measure again then."
        )
    elif _recent(_stays_busy, _BUSY_SECONDS) if recent else _stays_busy():
        sentences.append(
            "The machine is busy with other work, so timings will be slow and uneven. "
            "Close other programs and measure again."
        )
    if source == "battery":
        sentences.append("The machine is on battery, which may slow it. Plug it in.")
    if mode == "low":
        sentences.append("Low-power mode is on, which slows the machine. Turn it off.")
    if processor().translated:
        sentences.append("This is an Intel Python under Rosetta. An arm64 one is much faster.")
    return sentences


@contextmanager
def measuring(*, recheck: bool = False) -> Iterator[list[str]]:
    """Goes round everything that is timed. Warns of each caution, and yields the list of them.

    Inside another it checks nothing, so one measurement warns once. A step of a long measurement
    passes `recheck`, to warn of whatever has gone wrong since the start.
    """
    outer = _announced.get()
    announced = [] if outer is None else outer
    if outer is None or recheck:
        for caution in cautions(recent=True):
            if caution not in announced:
                announced.append(caution)
                warnings.warn(caution, WorkbenchWarning, stacklevel=4)
    token = _announced.set(announced)
    try:
        yield announced
    finally:
        _announced.reset(token)
