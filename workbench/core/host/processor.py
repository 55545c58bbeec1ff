"""The processor: its name, cores, caches and instruction sets, on macOS and on Linux."""

import functools
import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from workbench.core.host.probes import UNKNOWN, fields, output_of, positive, text_of

# The instruction sets that llama.cpp has kernels for, under its names: (Linux, macOS).
FEATURES = {
    "SSE3": ("pni", "hw.optional.sse3"),
    "SSSE3": ("ssse3", "hw.optional.supplementalsse3"),
    "AVX": ("avx", "hw.optional.avx1_0"),
    "AVX2": ("avx2", "hw.optional.avx2_0"),
    "F16C": ("f16c", "hw.optional.f16c"),
    "FMA": ("fma", "hw.optional.fma"),
    "BMI2": ("bmi2", "hw.optional.bmi2"),
    "AVX_VNNI": ("avx_vnni", ""),
    "AVX512": ("avx512f", "hw.optional.avx512f"),
    "AVX512_VBMI": ("avx512vbmi", "hw.optional.avx512vbmi"),
    "AVX512_VNNI": ("avx512_vnni", ""),
    "AVX512_BF16": ("avx512_bf16", ""),
    "AMX_INT8": ("amx_int8", ""),
    "NEON": ("asimd", "hw.optional.neon"),
    "FP16_VA": ("asimdhp", "hw.optional.arm.FEAT_FP16"),
    "DOTPROD": ("asimddp", "hw.optional.arm.FEAT_DotProd"),
    "MATMUL_INT8": ("i8mm", "hw.optional.arm.FEAT_I8MM"),
    "SVE": ("sve", ""),
    "SME": ("sme", "hw.optional.arm.FEAT_SME"),
}


@dataclass(frozen=True)
class Processor:
    """None stands for a figure that the system did not give."""

    chip: str = UNKNOWN
    physical_cores: int | None = None
    logical_cores: int | None = None
    performance_cores: int | None = None
    efficiency_cores: int | None = None
    cache_bytes: int | None = None  # the last level, over all the cores that run a model
    features: tuple[str, ...] = ()
    translated: bool = False  # an Intel Python under Rosetta


def from_sysctl(output: str) -> Processor:
    values = fields(output)

    def number(name: str) -> int | None:
        return positive(values.get(name))

    fast = slow = cache = 0
    for level in (f"hw.perflevel{index}" for index in range(number("hw.nperflevels") or 0)):
        cores = number(f"{level}.physicalcpu") or 0
        if values.get(f"{level}.name") == "Efficiency":
            slow += cores
        else:
            fast += cores
            clusters = math.ceil(cores / (number(f"{level}.cpusperl2") or cores or 1))
            cache += clusters * (number(f"{level}.l2cachesize") or 0)
    return Processor(
        chip=values.get("machdep.cpu.brand_string") or UNKNOWN,
        physical_cores=number("hw.physicalcpu"),
        logical_cores=number("hw.logicalcpu"),
        performance_cores=fast or None if slow else None,
        efficiency_cores=slow or None,
        cache_bytes=number("hw.l3cachesize") or cache or number("hw.l2cachesize"),
        features=tuple(name for name, (_, key) in FEATURES.items() if number(key)),
        translated=bool(number("sysctl.proc_translated")),
    )


def from_linux(root: Path = Path("/")) -> Processor:
    values = fields(text_of(root / "proc/cpuinfo"))
    flags = (values.get("flags") or values.get("Features") or "").split()
    cpus = sorted(root.glob("sys/devices/system/cpu/cpu[0-9]*"))
    cores = {text_of(cpu / "topology/thread_siblings_list") for cpu in cpus} - {""}
    # Intel's efficiency cores have one thread each.
    slow = _count_cpus(text_of(root / "sys/devices/cpu_atom/cpus"))
    return Processor(
        chip=" ".join((values.get("model name") or values.get("Model") or UNKNOWN).split()),
        physical_cores=len(cores) or None,
        logical_cores=len(cpus) or None,
        performance_cores=len(cores) - slow if 0 < slow < len(cores) else None,
        efficiency_cores=slow or None,
        cache_bytes=_last_level_bytes(cpus),
        features=tuple(name for name, (flag, _) in FEATURES.items() if flag in flags),
    )


def _count_cpus(ranges: str) -> int:
    """The length of a list such as `0-3,8`."""
    ends = [part.split("-") for part in ranges.split(",")]
    return sum(int(e[-1]) - int(e[0]) + 1 for e in ends if e[0].isdecimal() and e[-1].isdecimal())


def _last_level_bytes(cpus: list[Path]) -> int | None:
    kilobytes = {
        (text_of(cache / "level"), text_of(cache / "shared_cpu_list")): size
        for cpu in cpus
        for cache in cpu.glob("cache/index*")
        if (size := positive(text_of(cache / "size").removesuffix("K")))
    }
    last = max((level for level, _ in kilobytes), default=None)
    return 1024 * sum(size for (level, _), size in kilobytes.items() if level == last) or None


@functools.cache
def processor() -> Processor:
    if sys.platform == "darwin":
        names = ["hw", "machdep.cpu.brand_string", "sysctl.proc_translated"]
        return from_sysctl(output_of("/usr/sbin/sysctl", "-i", *names))
    return from_linux()


def usable_cpus() -> int:
    """The logical CPUs that this process may keep busy, within its affinity and its quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    quota, _, period = text_of(Path("/sys/fs/cgroup/cpu.max")).partition(" ")
    if positive(quota) and positive(period):
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def fast_cores() -> int:
    """The performance cores, or else the physical ones: what llama.cpp itself defaults to."""
    found = processor()
    cores = found.performance_cores or found.physical_cores or psutil.cpu_count(logical=False)
    return min(cores or usable_cpus(), usable_cpus())
