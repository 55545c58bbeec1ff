"""The macOS samples are written in the form that sysctl and pmset print; no Mac made them."""

import getpass
import json
import socket
import sys

import pytest

import workbench as wb
from workbench.core.host import conditions, probes, processor
from workbench.core.host.describe import describe
from workbench.core.host.processor import Processor, from_linux, from_sysctl

M4_PRO = """\
hw.ncpu: 14
hw.memsize: 51539607552
hw.perflevel0.physicalcpu: 10
hw.perflevel0.logicalcpu: 10
hw.perflevel0.l2cachesize: 16777216
hw.perflevel0.cpusperl2: 5
hw.perflevel0.name: Performance
hw.perflevel1.physicalcpu: 4
hw.perflevel1.l2cachesize: 4194304
hw.perflevel1.cpusperl2: 4
hw.perflevel1.name: Efficiency
hw.optional.arm.FEAT_DotProd: 1
hw.optional.arm.FEAT_I8MM: 1
hw.optional.arm.FEAT_SME: 0
hw.optional.arm.FEAT_FP16: 1
hw.optional.neon: 1
hw.cacheconfig: 14 1 4 0 0 0 0 0 0 0
hw.l2cachesize: 4194304
hw.logicalcpu: 14
hw.nperflevels: 2
hw.physicalcpu: 14
hw.targettype: J614s
machdep.cpu.brand_string: Apple M4 Pro
sysctl.proc_translated: 0
"""
INTEL_MAC = """\
hw.physicalcpu: 8
hw.logicalcpu: 16
hw.l2cachesize: 262144
hw.l3cachesize: 16777216
hw.nperflevels: 1
hw.perflevel0.physicalcpu: 8
hw.perflevel0.name: Standard
hw.optional.avx2_0: 1
hw.optional.avx512f: 0
machdep.cpu.brand_string: Intel(R) Core(TM) i9-9880H CPU @ 2.30GHz
"""
ON_BATTERY = """\
Now drawing from 'Battery Power'
 -InternalBattery-0 (id=22675555)\t81%; discharging; 9:12 remaining present: true
"""
SETTINGS = (
    "System-wide power settings:\nCurrently in use:\n standby              1\n {}\n womp  0\n"
)


def test_apple_silicon():
    cpu = from_sysctl(M4_PRO)
    assert cpu.features == ("NEON", "FP16_VA", "DOTPROD", "MATMUL_INT8")
    assert cpu.cache_bytes == 2 * 16 * 2**20  # two clusters of performance cores
    described = describe(cpu, 48 * 2**30, "macOS 26.1", "arm64")
    assert described["label"] == "Apple M4 Pro, 10P+4E cores, 48 GB, macOS 26.1"


def test_an_intel_mac_has_one_kind_of_core():
    cpu = from_sysctl(INTEL_MAC)
    assert (cpu.physical_cores, cpu.logical_cores, cpu.performance_cores) == (8, 16, None)
    assert (cpu.cache_bytes, cpu.features) == (16 * 2**20, ("AVX2",))


def test_rosetta_is_named(monkeypatch):
    cpu = from_sysctl(M4_PRO.replace("translated: 0", "translated: 1"))
    assert describe(cpu, None, "macOS", "x86_64")["label"].endswith("Rosetta")
    monkeypatch.setattr(conditions, "processor", lambda: cpu)
    monkeypatch.setattr(conditions, "busy_cores", lambda: 0.0)
    assert "Rosetta" in conditions.cautions()[-1]


@pytest.mark.parametrize(
    "output", ["", "sysctl: unknown oid 'hw'", "hw.physicalcpu: many\nhw.nperflevels: 2\n\0:"]
)
def test_a_failed_probe_gives_unknown(output):
    described = describe(from_sysctl(output), None, "macOS", "arm64")
    assert (described["chip"], described["physical_cores"]) == ("unknown", None)
    assert conditions.power_source(output) == conditions.power_mode(output) == "unknown"


def test_missing_programs_and_files_give_unknown(tmp_path):
    assert probes.output_of(str(tmp_path / "sysctl")) == ""
    assert from_linux(tmp_path) == Processor()
    assert conditions.linux_power(tmp_path) == ("unknown", "unknown")


def test_threads_default_to_the_performance_cores(monkeypatch):
    monkeypatch.setattr(processor, "processor", lambda: from_sysctl(M4_PRO))
    monkeypatch.setattr(processor, "usable_cpus", lambda: 14)
    assert processor.fast_cores() == 10
    monkeypatch.setattr(processor, "usable_cpus", lambda: 3)
    assert processor.fast_cores() == 3


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def test_a_hybrid_linux_laptop(tmp_path):
    files = {
        "proc/cpuinfo": "model name\t: Core  Ultra\nflags\t\t: fpu pni avx avx2\n",
        "sys/devices/cpu_atom/cpus": "2-3",
    }
    for cpu, siblings in enumerate(["0-1", "0-1", "2", "3"]):
        folder = f"sys/devices/system/cpu/cpu{cpu}"
        files[f"{folder}/topology/thread_siblings_list"] = siblings
        for level, size, shared in ((2, "2048K", siblings), (3, "12288K", "0-3")):
            for name, text in {"level": level, "size": size, "shared_cpu_list": shared}.items():
                files[f"{folder}/cache/index{level}/{name}"] = text
    lay_out(tmp_path, files)
    expected = Processor("Core Ultra", 3, 4, 1, 2, 12 * 2**20, ("SSE3", "AVX", "AVX2"))
    assert from_linux(tmp_path) == expected


def test_a_mouse_is_not_the_machines_battery(tmp_path):
    mouse = {"type": "Battery", "scope": "Device", "status": "Discharging"}
    lay_out(tmp_path / "sys/class/power_supply/mouse", mouse)
    lay_out(tmp_path / "sys/class/power_supply/BAT0", {"type": "Battery", "status": "Full"})
    assert conditions.linux_power(tmp_path)[0] == "mains"
    lay_out(tmp_path / "sys/class/power_supply/BAT0", {"status": "Discharging"})
    lay_out(tmp_path, {"sys/firmware/acpi/platform_profile": "low-power"})
    assert conditions.linux_power(tmp_path) == ("battery", "low")


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ("lowpowermode         1", "low"),
        ("lowpowermode         0", "normal"),
        ("powermode            1", "low"),
        ("powermode            2", "normal"),
        ("highpowermode        1", "unknown"),
    ],
)
def test_power_mode(line, mode):
    assert conditions.power_mode(SETTINGS.format(line)) == mode


def test_a_mac_that_is_busy_on_battery_and_in_low_power_mode(monkeypatch):
    low = SETTINGS.format("lowpowermode 1")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(conditions, "output_of", lambda *a: ON_BATTERY if "batt" in a else low)
    monkeypatch.setattr(conditions, "processor", lambda: from_sysctl(M4_PRO))
    monkeypatch.setattr(conditions.engine_build, "running", lambda: False)
    monkeypatch.setattr(conditions, "busy_cores", lambda: 6.0)
    busy, battery, mode = conditions.cautions()
    assert "busy" in busy and "battery" in battery and "Low-power" in mode
    monkeypatch.setattr(conditions, "output_of", lambda *_: "Now drawing from 'AC Power'\n")
    monkeypatch.setattr(conditions, "busy_cores", lambda: 1.0)
    assert conditions.cautions() == []


def test_this_machine_is_described_without_naming_anyone():
    described = wb.machine()
    assert described["memory_gb"] > 0 and described["logical_cores"] >= 1
    words = json.dumps(described).replace('"', " ").replace(",", " ").split()
    assert not {socket.gethostname(), getpass.getuser()} & set(words)
