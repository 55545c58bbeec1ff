"""How much memory there is, within a container's limit if there is one."""

from pathlib import Path

import psutil

from workbench.core.host.probes import positive, text_of

# The least that the system and this Python must keep.
SYSTEM_BYTES = 2**29
_LIMIT_FILES = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def total_bytes() -> int | None:
    sizes = [positive(text_of(Path(name))) for name in _LIMIT_FILES]
    try:
        return min(filter(None, [psutil.virtual_memory().total, *sizes]))
    except (OSError, ValueError, psutil.Error):
        return None


def available_bytes() -> int | None:
    """What a program could take now without pushing another into swap."""
    try:
        return min(filter(None, [psutil.virtual_memory().available, total_bytes()]))
    except (OSError, ValueError, psutil.Error):
        return None


def usable_bytes(total: int) -> int:
    """An estimate, for when Metal cannot be asked, of what recent macOS lets the GPU hold."""
    return total * 3 // 4
