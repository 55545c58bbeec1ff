"""The source files of the running Python's library: a text that every machine has."""

import functools
import hashlib
import os
import re
import sysconfig
from pathlib import Path

from workbench.core.errors import UnavailableError

HELD_OUT_BYTES = 1_000_000

# What is installed only on some systems, and what is generated rather than written.
_LEFT_OUT = re.compile(
    r"(site|dist)-packages|tests?|idle_test|idlelib|tkinter|turtledemo|lib2to3|ensurepip|distutils"
    r"|encodings|pydoc_data|__pycache__|config-.*|_sysconfig.*|sitecustomize\.py"
)
# So that no single module dominates a replay.
_LARGEST_HELD_OUT_FILE = 64_000


@functools.cache
def stdlib_files() -> tuple[list[Path], list[Path]]:
    """Those to learn from, and those held out. They are shuffled, so a prefix is a fair sample."""
    root = Path(sysconfig.get_path("stdlib"))
    paths = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _LEFT_OUT.fullmatch(name)]
        wanted = (n for n in names if n.endswith(".py") and not _LEFT_OUT.fullmatch(n))
        paths += [Path(folder, name) for name in wanted]
    paths.sort(key=lambda path: hashlib.sha256(os.fsencode(path.relative_to(root))).digest())
    learned, held_out, room = [], [], HELD_OUT_BYTES
    for path in filter(Path.is_file, paths):
        if (size := path.stat().st_size) <= min(room, _LARGEST_HELD_OUT_FILE):
            held_out.append(path)
            room -= size
        else:
            learned.append(path)
    if not learned:
        raise UnavailableError(f"{root} lacks Python's library source. Name another corpus.")
    return learned, held_out
