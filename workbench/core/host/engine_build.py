"""Whether an engine is being installed into this environment, and how far that is.

The installer holds a lock while it lives. The system frees it however the installer ends, so no
record can go stale.
"""

import fcntl
import importlib
import re
import sys
import time
from pathlib import Path

from workbench.core.progress import progress

LOCK = Path(sys.prefix, "llama-build.lock")
LOG = Path(sys.prefix, "llama-build.log")
MLX_SETTLED = "Nothing more to do for MLX"

# Ninja counts its steps as [12/340], and make as [ 45%].
_STEP = re.compile(rb"^ *\[ *(\d+)(?:/([1-9]\d*)|%)\]", re.MULTILINE)


def running() -> bool:
    """Costs two system calls, so any timing may ask."""
    try:
        with LOCK.open("rb") as lock:
            # Shared, so that two who ask at once do not take each other for the installer.
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def percent_done() -> int:
    try:
        steps = _STEP.findall(LOG.read_bytes())
    except OSError:
        return 0
    done, total = steps[-1] if steps else (0, 100)
    return 100 * int(done) // int(total or 100)


def wait_for_mlx() -> None:
    """MLX is installed first, so this does not wait for llama.cpp to compile."""

    def pending() -> bool:
        return running() and MLX_SETTLED not in LOG.read_text(errors="replace")

    if pending():
        with progress("Waiting for MLX, which is installed once") as bar:
            while pending():
                bar.advance(0)
                time.sleep(0.25)
    importlib.invalidate_caches()


def wait() -> None:
    """Shows progress until no install is running. Interrupting this leaves the install going."""
    if running():
        with progress("Waiting for llama-cpp-python, which is built once", 100, "%") as bar:
            while running():
                bar.move_to(percent_done())
                time.sleep(0.25)
    importlib.invalidate_caches()
