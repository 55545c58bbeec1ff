"""What would make a timing here misleading: other work, a battery, a low-power mode."""

import re
import sys
from pathlib import Path

import psutil

from workbench.host.probes import UNKNOWN, output_of, text_of
from workbench.host.processor import processor

# llama.cpp's threads wait for one another, so losing part of one core stalls them all.
_BUSY_CORES = 0.5
_BUSY_SHARE = 0.15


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


def conditions() -> dict[str, str | float | None]:
    if sys.platform == "darwin":
        source = power_source(output_of("/usr/bin/pmset", "-g", "batt"))
        mode = power_mode(output_of("/usr/bin/pmset", "-g"))
    else:
        source, mode = linux_power()
    return {"power_source": source, "power_mode": mode, "busy_cores": busy_cores()}


def cautions(found: dict[str, str | float | None] | None = None) -> list[str]:
    """A sentence for each reason to doubt a timing taken now."""
    found = found or conditions()
    cpu, busy, sentences = processor(), found["busy_cores"], []
    if isinstance(busy, float) and busy > max(_BUSY_CORES, _BUSY_SHARE * (cpu.logical_cores or 0)):
        sentences.append(
            "The machine is busy with other work, so timings will be slow and uneven. "
            "Close other programs and measure again."
        )
    if found["power_source"] == "battery":
        sentences.append("The machine is on battery, which may slow it. Plug it in.")
    if found["power_mode"] == "low":
        sentences.append("Low-power mode is on, which slows the machine. Turn it off.")
    if cpu.translated:
        sentences.append("This is an Intel Python under Rosetta. An arm64 one is much faster.")
    return sentences
