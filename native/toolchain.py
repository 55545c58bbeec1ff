"""Compiles the C library into the package's one extension module, with cffi in API mode.

The compiler is called directly, so that the flags are exactly the ones recorded with results.
Run this file to rebuild in place after editing the C.
"""

import contextlib
import hashlib
import io
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NATIVE = Path(__file__).resolve().parent
EXTENSION = "core/_native.abi3.so"
# No -march: the binary runs on any CPU of its architecture, and every stage gets the same flags.
FLAGS = ["-std=c11", "-O3", "-D_DEFAULT_SOURCE", "-D_DARWIN_C_SOURCE", "-pthread"]
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wstrict-prototypes", "-Werror"]
# Folders whose programs are compiled on demand, apart from the library.
STANDALONE = {"tests", "fuzz", "probe", "serve", "web"}


class BuildError(RuntimeError):
    pass


def library_files(pattern: str = "*.c") -> list[Path]:
    found = NATIVE.rglob(pattern)
    return sorted(path for path in found if path.relative_to(NATIVE).parts[0] not in STANDALONE)


def source_hash() -> str:
    digest = hashlib.sha256(" ".join(FLAGS).encode())
    for path in library_files("*.[ch]"):
        digest.update(path.relative_to(NATIVE).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC") or "cc")
    # Without the developer tools, macOS has a cc that only offers to install them.
    if not shutil.which(command[0]) or _run([*command, "--version"]).returncode != 0:
        raise BuildError(
            f"No working C compiler was found (tried {command[0]!r}). On macOS run "
            "`xcode-select --install`; on Debian or Ubuntu, `sudo apt install build-essential`; "
            "on Fedora, `sudo dnf install gcc`. Or name one in the CC variable."
        )
    return command


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=NATIVE)


def _compile(command: list[str]) -> None:
    result = _run(command)
    if result.returncode != 0:
        raise BuildError(f"{shlex.join(command)}\n{result.stderr}")


def _write_binding(path: Path, build_record: dict[str, str]) -> None:
    from cffi import FFI

    # The other headers use the types of these two.
    first = [NATIVE / "api/base.h", NATIVE / "api/drafter.h"]
    headers = first + sorted(set(NATIVE.glob("api/*.h")) - set(first))
    ffi = FFI()
    for header in headers:
        ffi.cdef(re.sub(r"^#(pragma|include).*", "", header.read_text("utf-8"), flags=re.MULTILINE))
    ffi.cdef("const char *wb_build_record(void);")
    lines = [f'#include "api/{header.name}"' for header in headers]
    literal = json.dumps(json.dumps(build_record))
    lines.append(f"static const char *wb_build_record(void) {{ return {literal}; }}")
    ffi.set_source("workbench.core._native", "\n".join(lines))
    with contextlib.redirect_stdout(io.StringIO()):
        ffi.emit_c_code(str(path))


def _target_flags() -> list[str]:
    # An Intel Python under Rosetta needs an Intel library, whatever the compiler prefers.
    return ["-arch", platform.machine()] if sys.platform == "darwin" else []


def build_extension(output: Path) -> None:
    cc = [*compiler(), *_target_flags()]
    python_headers = Path(sysconfig.get_path("include"))
    if not (python_headers / "Python.h").exists():
        raise BuildError(
            "Python's C headers are missing. On Debian or Ubuntu run "
            "`sudo apt install python3-dev`; on Fedora, `sudo dnf install python3-devel`."
        )
    record = {
        "compiler": _run([*cc, "--version"]).stdout.splitlines()[0],
        "flags": " ".join(FLAGS),
        "source_hash": source_hash(),
    }
    common = [*cc, *FLAGS, "-fPIC", "-fvisibility=hidden", "-I."]
    with tempfile.TemporaryDirectory() as folder:
        binding = Path(folder, "binding.c")
        _write_binding(binding, record)
        units = [[str(path.relative_to(NATIVE))] for path in library_files()]
        units.append([str(binding), "-O1", f"-I{python_headers}", "-DPy_LIMITED_API=0x030B0000"])
        objects = [f"{folder}/{index}.o" for index in range(len(units))]
        commands = [[*common, "-c", *u, "-o", o] for u, o in zip(units, objects, strict=True)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(_compile, commands))
        mac = sys.platform == "darwin"
        link = ["-bundle", "-undefined", "dynamic_lookup"] if mac else ["-shared"]
        # A running kernel may have the old file mapped, so replace it and never rewrite it.
        fresh = output.with_suffix(f".{os.getpid()}.so")
        _compile([*cc, *link, "-pthread", *objects, "-lm", "-o", str(fresh)])
        fresh.replace(output)


if __name__ == "__main__":
    try:
        build_extension(NATIVE.parent / "workbench" / EXTENSION)
    except BuildError as error:
        sys.exit(str(error))
