import psutil
import pytest


@pytest.fixture(scope="session")
def in_memory():
    """Whether a path is on a file system from which nothing can be evicted."""

    def is_so(path):
        mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
        return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype in ("tmpfs", "ramfs")

    return is_so
