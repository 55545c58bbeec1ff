"""Runs every native/tests/test_*.c, and compiles all of the C for each platform."""

import struct

import pytest

from tests.native.builds import NATIVE, TEST_PROGRAMS, TOOLCHAIN, Build, cross_build, run
from tests.support import program

pytestmark = pytest.mark.slow
each_program = pytest.mark.parametrize("source", TEST_PROGRAMS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    program("qemu-aarch64")
    folder = tmp_path_factory.mktemp("aarch64")
    return cross_build(folder, "aarch64-linux-musl", ["-O2", "-g0", "-DWB_TESTING"])


@each_program
def test_under_the_sanitizers(sanitized, source, tmp_path):
    run([sanitized.link(source)], cwd=tmp_path)


@each_program
def test_on_aarch64_with_a_macs_page_size(aarch64, source, tmp_path):
    # -R keeps the addresses the same in every run. Left to the host's random ones, qemu with
    # larger pages than the host's refuses a small mmap now and then.
    run(["qemu-aarch64", "-R", "64G", "-p", "16384", aarch64.link(source)], cwd=tmp_path)


def test_the_host_compiler_has_no_warnings(tmp_path):
    build = Build(tmp_path, TOOLCHAIN["compiler"]())
    build.compile(sorted(NATIVE.glob("probe/*.c")))
    run([*build.command, "-DWB_TESTING", "-fsyntax-only", *TEST_PROGRAMS])
    views = sorted(NATIVE.glob("probe/views/*.c"))
    run([*build.command, "-include", "probe/count.h", "-fsyntax-only", *views])


def test_it_links_for_apple_silicon(tmp_path):
    build = cross_build(tmp_path, "aarch64-macos", ["-O0", "-g0", "-fno-sanitize=undefined"])
    build.compile(sorted(NATIVE.glob("probe/*.c")))
    library = tmp_path / "library.dylib"
    run([*build.command, "-shared", *build.objects, "-o", library])
    mach_o_64, arm64 = 0xFEEDFACF, 0x0100000C
    assert struct.unpack_from("<II", library.read_bytes()) == (mach_o_64, arm64)
