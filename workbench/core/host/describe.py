"""The record of this machine that goes with every result."""

import platform
import sys
from typing import Any

from workbench.core.host.memory import total_bytes
from workbench.core.host.probes import UNKNOWN
from workbench.core.host.processor import Processor, processor


def machine() -> dict[str, Any]:
    """The chip, cores, memory and system, ready for JSON. It names no host and no user.

    A name that could not be read is "unknown" and a number is None. `memory_gb` counts in
    2^30 bytes, as memory is sold. The core kinds are None where all cores are alike.
    """
    return describe(processor(), total_bytes(), _system(), platform.machine() or UNKNOWN)


def describe(cpu: Processor, memory_bytes: int | None, system: str, arch: str) -> dict[str, Any]:
    memory_gb = round(memory_bytes / 2**30, 1) if memory_bytes else None
    if cpu.performance_cores and cpu.efficiency_cores:
        cores = f"{cpu.performance_cores}P+{cpu.efficiency_cores}E cores"
    else:
        cores = "1 core" if cpu.physical_cores == 1 else f"{cpu.physical_cores or UNKNOWN} cores"
    chip = f"{UNKNOWN} {arch} chip" if cpu.chip == UNKNOWN else cpu.chip
    memory = f"{memory_gb:.0f} GB" if memory_gb else f"{UNKNOWN} memory"
    return {
        "label": f"{chip}, {cores}, {memory}, {system}" + (", Rosetta" if cpu.translated else ""),
        "chip": cpu.chip,
        "os": system,
        "arch": arch,
        "physical_cores": cpu.physical_cores,
        "logical_cores": cpu.logical_cores,
        "performance_cores": cpu.performance_cores,
        "efficiency_cores": cpu.efficiency_cores,
        "cpu_cache_mb": round(cpu.cache_bytes / 1e6, 1) if cpu.cache_bytes else None,
        "memory_gb": memory_gb,
        "python": platform.python_version(),
    }


def _system() -> str:
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}".strip()
    # The rest of a kernel's release string may name who built it.
    version = ".".join(platform.release().split("-")[0].split(".")[:2])
    return f"{platform.system() or UNKNOWN} {version}".strip()
