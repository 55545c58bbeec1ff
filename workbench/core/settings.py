"""How much work is done when the caller does not say: the full sizes, or the quick ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Size = TypeVar("Size")


_asked = ContextVar("quick", default=False)


def is_quick() -> bool:
    """True inside `quick_mode`, or when WORKBENCH_QUICK is set."""
    return _asked.get() or os.environ.get("WORKBENCH_QUICK", "") not in ("", "0")


def sized(full: Size, quick: Size) -> Size:
    """Whichever applies now. Call it when the work starts, not when a module is imported."""
    return quick if is_quick() else full


@contextmanager
def quick_mode(wanted: bool = True) -> Iterator[None]:
    """What `--quick` does, for the length of a block."""
    token = _asked.set(wanted or _asked.get())
    try:
        yield
    finally:
        _asked.reset(token)
