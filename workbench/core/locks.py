"""Locks between processes, on a file or a folder. The system frees one however its holder ends.

filelock cannot lock a folder, and importing it would add a tenth of a second to every save.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from workbench.core.progress import progress


@contextmanager
def if_free(path: Path) -> Iterator[None]:
    """Holds the lock. Raises BlockingIOError if another has it, or OSError if none can."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def when_free(path: Path) -> Iterator[None]:
    """Waits for the lock, which can be interrupted. On a file system without locks, goes ahead."""
    with ExitStack() as held:
        with progress("Waiting for another process to finish writing") as bar, suppress(OSError):
            while True:
                with suppress(BlockingIOError):
                    held.enter_context(if_free(path))
                    break
                bar.advance(0)
                time.sleep(0.05)
        yield
