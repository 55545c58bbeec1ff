"""Compiles the C library in each configuration that the tests need."""

import functools
import importlib.util
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import ROOT

NATIVE = ROOT / "native"
TOOLCHAIN = runpy.run_path(str(NATIVE / "toolchain.py"))
FLAGS = [*TOOLCHAIN["FLAGS"], *TOOLCHAIN["WARNINGS"], "-I."]
TEST_PROGRAMS = sorted(NATIVE.glob("tests/test_*.c"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
PROBE_SECONDS = 10
SPIN_BEFORE_MAIN = (
    "__attribute__((constructor)) static void spin(void) { for (volatile int on = 1; on;) {} }\n"
)


def run(command, cwd=NATIVE):
    command = [str(part) for part in command]
    result = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", timeout=1200
    )
    output = result.stdout + result.stderr
    assert result.returncode == 0, f"{shlex.join(command)}\n{output[-6000:]}"
    return output


class Build:
    """The library's objects, compiled once and linked into any number of programs."""

    def __init__(self, folder, compiler, flags=()):
        self.folder = folder
        self.command = [*compiler, *FLAGS, *flags]
        self.objects = self.compile(TOOLCHAIN["library_files"]())

    def compile(self, sources):
        def one(source):
            name = source.relative_to(NATIVE)
            output = self.folder / ("-".join(name.parts) + ".o")
            run([*self.command, "-c", name, "-o", output])
            return output

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(one, sources))

    def link(self, *sources, flags=()):
        program = self.folder / sources[0].stem
        run([*self.command, *flags, *self.compile(sources), *self.objects, "-lm", "-o", program])
        return program


def works(compiler, flags, source, *arguments):
    """It must run too: on some Macs a program with AddressSanitizer spins before main."""
    if not shutil.which(compiler[0]):
        return False
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text(source)
        command = [*compiler, *flags, "probe.c", "-o", "probe"]
        options = {"cwd": folder, "capture_output": True, "check": True}
        try:
            subprocess.run(command, **options)
            subprocess.run(["./probe", *arguments], timeout=PROBE_SECONDS, **options)
        except subprocess.SubprocessError:
            return False
        return True


@functools.cache
def has_libfuzzer():
    target = "int LLVMFuzzerTestOneInput(const char *bytes, unsigned long size) { return 0; }"
    flags = [*SANITIZERS, "-fsanitize=fuzzer"]
    return sys.platform == "linux" and works(["clang"], flags, target, "-runs=0")


def working_sanitizers(compiler):
    empty = "int main(void) { return 0; }"
    if works(compiler, SANITIZERS, empty):
        return SANITIZERS
    without_address = [flag.replace("address,", "") for flag in SANITIZERS]
    if not works(compiler, without_address, empty):
        pytest.skip("neither AddressSanitizer nor UBSan runs here")
    warnings.warn("AddressSanitizer does not run here; the C is tested without it", stacklevel=1)
    return without_address


def sanitized_build(folder, optimisation="-O0"):
    """With coverage too where there is libFuzzer, so that the fuzzers can share it.

    -O0 compiles in a quarter of the time of -O1, which pays only in a long run of a fuzzer.
    """
    flags = [optimisation, "-g1", "-fno-omit-frame-pointer", "-DWB_TESTING"]
    if has_libfuzzer():
        return Build(folder, ["clang"], [*flags, *SANITIZERS, "-fsanitize=fuzzer-no-link"])
    compiler = TOOLCHAIN["compiler"]()
    return Build(folder, compiler, [*flags, *working_sanitizers(compiler)])


def cross_build(folder, target, flags):
    if not importlib.util.find_spec("ziglang"):
        pytest.skip("the ziglang package is not installed")
    return Build(folder, [sys.executable, "-m", "ziglang", "cc", "-target", target], flags)
