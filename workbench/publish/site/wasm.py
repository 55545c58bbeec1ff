"""Compiles the stages and the builder to WebAssembly, with the C compiler inside Zig."""

import importlib.metadata
import sys
from pathlib import Path

from workbench.core import paths, store
from workbench.core.binding import toolchain
from workbench.core.errors import UnavailableError
from workbench.core.host.fresh import run_program

_SOURCES = ("*.c", "base/*.c", "builder/*.c", "formats/**/*.c", "stages/**/*.c", "web/*.c")
_EXPORTS = """malloc free wb_stage_format wb_stage_open wb_stage_load_dynamic wb_stage_save_dynamic
    wb_stage_static_bytes wb_drafter_append wb_drafter_draft wb_drafter_merge wb_drafter_bytes
    wb_drafter_free wb_replay wb_trace wb_tally_new wb_tally_add_tokens wb_tally_free
    wb_records_write wb_records_describe wb_records_table"""
_TARGET = "--target=wasm32-wasi -mexec-model=reactor -s -D_WASI_EMULATED_MMAN -lwasi-emulated-mman"


def compiler() -> str:
    try:
        return f"zig {importlib.metadata.version('ziglang')} cc"
    except importlib.metadata.PackageNotFoundError:
        raise UnavailableError(
            "Compiling the C for a browser needs Zig. Install it with "
            "`pip install 'prompt-lookup-workbench[site]'`, or run `make site` in a checkout."
        ) from None


def flags() -> list[str]:
    """The library's own, without threads."""
    return [*(flag for flag in toolchain()["FLAGS"] if flag != "-pthread"), *_TARGET.split()]


def module() -> bytes:
    """Compiled once for each version of the C, and kept in the cache folder."""
    sources = sorted(path for pattern in _SOURCES for path in paths.NATIVE.glob(pattern))
    arguments = [*flags(), *(f"-Wl,--export={name}" for name in _EXPORTS.split())]
    headers = [path for path in paths.NATIVE.rglob("*.h") if "drafters" not in path.parts]
    texts = [path.read_bytes() for path in sorted([*sources, *headers])]

    def build(path: Path) -> None:
        command = [sys.executable, "-m", "ziglang", "cc", *arguments, f"-I{paths.NATIVE}"]
        command += ["-include", "web/web.h", *map(str, sources), "-o", str(path)]
        run = run_program("Compiling for the browser", command)
        if run.returncode:
            raise UnavailableError(f"Zig could not compile the C:\n{run.stderr[-2000:]}")

    key = store.key_of(compiler(), arguments, texts)
    return store.stored("web", key, ".wasm", build).read_bytes()
