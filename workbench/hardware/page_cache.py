"""Cold starts, by dropping our own file from the page cache and nothing else."""

from pathlib import Path

from workbench.core.binding import call, lib, new
from workbench.core.errors import UnavailableError

_STILL_COLD = 0.05


def resident_share(path: Path) -> float:
    share = new("double *")
    call(lib.wb_file_resident, path, share)
    return share[0]


def evict(path: Path) -> None:
    """Raises unless the file has really left memory."""
    call(lib.wb_file_evict, path)
    if resident_share(path) > _STILL_COLD:
        raise UnavailableError(
            "The system keeps the file in memory, so no start can be cold. Another program may "
            "have it open, or it is on a RAM disk or belongs to another user."
        )


def warm(path: Path) -> None:
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 22):
            pass


# What puts a file in each state.
STATES = {"cold": evict, "warm": warm}
