"""Progress of long work: a bar on stderr, unless a widget has asked to show it instead."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# Takes the label, the amount done and the total. It stops the work by raising KeyboardInterrupt.
Listener = Callable[[str, float, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_inside_bar: ContextVar[bool] = ContextVar("inside_bar", default=False)


class Progress:
    def __init__(self, label: str, total: float | None, bar: Any) -> None:
        self.label, self.total, self.done = label, total, 0.0
        self._bar = bar
        self._listener = _listener.get()

    def advance(self, amount: float = 1) -> None:
        self.move_to(self.done + amount)

    def move_to(self, done: float, total: float | None = None) -> None:
        self.total = total or self.total
        self._bar.total = self.total
        self._bar.update(done - self.done)
        self.done = done
        if self._listener:
            self._listener(self.label, self.done, self.total)


@contextmanager
def progress(label: str, total: float | None = None, unit: str = "step") -> Iterator[Progress]:
    """Reports one piece of work. Only the outermost gets a bar, and only if it lasts a second."""
    from tqdm import tqdm

    hidden = _listener.get() is not None or _inside_bar.get()
    scaled = unit == "B" or (total or 0) > 9999
    token = _inside_bar.set(True)
    try:
        with tqdm(
            desc=label,
            total=total,
            unit=unit,
            unit_scale=scaled,
            delay=1,
            mininterval=0.5,
            leave=False,
            disable=hidden,
        ) as bar:
            yield Progress(label, total, bar)
    finally:
        _inside_bar.reset(token)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Sends this thread's progress to `listener` in place of stderr."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
