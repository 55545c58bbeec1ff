"""llama-cpp-python, imported on first use and kept quiet."""

import ctypes
import functools
import os
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from workbench.core.errors import UnavailableError
from workbench.core.host import engine_build
from workbench.core.host.probes import positive
from workbench.core.host.processor import fast_cores
from workbench.core.progress import progress

_LOG_ERROR = 4
_errors: deque[str] = deque(maxlen=8)


@ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
def _keep_errors(level: int, text: bytes, _: Any) -> None:
    if level == _LOG_ERROR:
        _errors.append(text.decode(errors="replace").strip())


@functools.cache
def library() -> Any:
    """The `llama_cpp` module, ready for use. If it is being installed, this waits for it."""
    engine_build.wait()
    try:
        import llama_cpp
    except (ImportError, OSError, RuntimeError) as error:
        state = "not installed" if isinstance(error, ImportError) else f"broken ({error})"
        log = f" The last attempt is in {engine_build.LOG}." if engine_build.LOG.exists() else ""
        raise UnavailableError(
            f"Running a model needs llama-cpp-python, which is {state}. In the checkout run "
            f'`make llama` or `pip install ".[llama]"`; it may compile for some minutes.{log}'
        ) from error
    llama_cpp.llama_log_set(_keep_errors, None)
    start_showing_progress(llama_cpp.llama_backend_init)
    return llama_cpp


def start_showing_progress(start: Callable[[], object]) -> None:
    """`start` is one call into C that reports nothing, so it runs beside the bar."""
    label = "Starting llama.cpp"
    if sys.platform == "darwin":
        label += ", which compiles Metal's shaders the first time"
    with ThreadPoolExecutor(1) as pool, progress(label) as bar:
        started = pool.submit(start)
        while not wait([started], timeout=0.25).done:
            bar.advance(0)
        started.result()


def logged_error() -> str:
    """The first error that llama.cpp logged since the last call, which is usually the cause."""
    first = _errors[0].split(": ", 1)[-1] if _errors else "it gave no reason"
    _errors.clear()
    return first


def has_gpu() -> bool:
    return bool(library().llama_supports_gpu_offload())


def default_threads() -> int:
    return positive(os.environ.get("OMP_NUM_THREADS")) or fast_cores()
