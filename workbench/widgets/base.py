"""What every widget is built from: text, messages, layout, steps and a run button."""

import re
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets as ipw

from workbench.core.errors import WorkbenchError, WorkbenchWarning
from workbench.core.progress import reporting_to
from workbench.widgets.markup import faint, join, note
from workbench.widgets.stills import Lasting


class Panel(Lasting, ipw.VBox):
    """Parts one above another, which leave a still in the saved notebook."""


class TextView(ipw.HTML):
    """Shows `Html` as markup and anything else as text."""

    def __init__(self, content: str = "") -> None:
        super().__init__(layout={"margin": "0", "min_width": "0"})
        self.show(content)

    def show(self, *content: str) -> None:
        self.value = join(content)._repr_html_() if any(content) else ""


class Message(TextView):
    """The place where a widget says what went wrong. It takes no room while all is well."""

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Clears the message, then shows any error from the block, which Jupyter would hide."""
        self.show()
        try:
            yield
        except (WorkbenchError, OSError) as error:
            self.show(note(str(error), "error"))
        except Exception as error:
            self.show(note(f"Unexpected {type(error).__name__}: {error}", "error"))

    @contextmanager
    def noting_warnings(self) -> Iterator[None]:
        """Shows our warnings from this thread, which has no cell to print them in."""
        usual, thread, notes = warnings.showwarning, threading.current_thread(), {}

        def show(message: Warning | str, *where: Any, **more: Any) -> None:
            if isinstance(message, WorkbenchWarning) and threading.current_thread() is thread:
                notes[str(message)] = note(str(message), "warning")
                self.show(*notes.values())
            else:
                usual(message, *where, **more)

        with warnings.catch_warnings(action="always", category=WorkbenchWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            yield


def row(*children: ipw.Widget) -> ipw.Box:
    """Controls side by side, wrapping when narrow, with labels that are never cut short."""
    for child in children:
        if hasattr(getattr(child, "style", None), "description_width"):
            child.style.description_width = "initial"
        child.layout.margin = "3px 16px 3px 0"
        child.layout.max_width = "100%"
    return ipw.Box(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def column(*children: ipw.Widget, name: str = "") -> ipw.VBox:
    """Parts one above another. `name` becomes the CSS class `wb-NAME`."""
    box = Panel(children, layout={"max_width": "940px"})
    return box.add_class(f"wb-{name}") if name else box


def react(controls: Iterable[ipw.Widget], redraw: Callable[[], None], message: Message) -> None:
    """Calls `redraw` now and whenever a control changes, with its errors shown in `message`."""

    def guarded(_change: object = None) -> None:
        with message.catching():
            redraw()

    for control in controls:
        control.observe(guarded, "value")
    guarded()


def button(label: str, act: Callable[[], None], **looks: str) -> ipw.Button:
    made = ipw.Button(description=label, layout={"width": "auto"}, **looks)
    made.on_click(lambda _: act())
    return made


def steps(options: Sequence[object]) -> tuple[ipw.ToggleButtons, ipw.Box]:
    """A choice among steps in order, and its row with Previous and Next."""
    choice = ipw.ToggleButtons(options=options, style={"button_width": "auto"})
    last = len(options) - 1

    def move(step: int) -> None:
        # A quick second click can arrive before the button is disabled.
        choice.index = min(max(choice.index + step, 0), last)

    def disable_at_the_ends(_change: object = None) -> None:
        back.disabled, forward.disabled = choice.index == 0, choice.index == last

    back = button("Previous", lambda: move(-1), icon="arrow-left")
    forward = button("Next", lambda: move(1), icon="arrow-right", button_style="primary")
    choice.observe(disable_at_the_ends, "index")
    disable_at_the_ends()
    return choice, row(back, forward, choice)


def typed_path(box: ipw.Text) -> str:
    """Without the quotes that come with a path copied from a terminal or a file manager."""
    return re.sub(r"""^["'“‘](.*)["'”’]$""", r"\1", box.value.strip())


class RunButton(Panel):
    """Runs `work` on a thread and gives its result to `done`. Meanwhile it is a stop button.

    The bar follows what the work reports to `core.progress`, and that is where it stops.
    """

    def __init__(self, label: str, work: Callable[[], Any], done: Callable[[Any], None]) -> None:
        self._label, self._work, self._done = label, work, done
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._reported_at = 0.0
        self.running = False
        self.button = ipw.Button(layout={"width": "auto", "min_width": "120px"})
        self.bar = ipw.FloatProgress(max=1, layout={"width": "180px"})
        self.status = TextView()
        self.message = Message()
        super().__init__([row(self.button, self.bar, self.status), self.message])
        self.add_class("wb-run")
        self.button.on_click(lambda _: self.stop() if self.running else self.start())
        self._set_running(False)

    def rename(self, label: str) -> None:
        self._label = label
        self._set_running(self.running)

    def start(self) -> None:
        if not self.running:
            self._stopping.clear()
            self._set_running(True)
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self.running:
            self.status.show(faint("Stopping…"))
            self._stopping.set()

    def wait(self, timeout: float | None = None) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _run(self) -> None:
        outcome = ""
        try:
            with self.message.catching():
                with reporting_to(self._report), self.message.noting_warnings():
                    result = self._work()
                if self._stopping.is_set():
                    raise KeyboardInterrupt
                self._done(result)
        except KeyboardInterrupt:
            outcome = "Stopped."
        finally:
            self.status.show(faint(outcome))
            self._set_running(False)

    def _report(self, label: str, done: float, total: float | None) -> None:
        if self._stopping.is_set():
            raise KeyboardInterrupt
        # Redrawing the page takes processor time from whatever is being measured.
        if time.monotonic() - self._reported_at > 0.25:
            self._reported_at = time.monotonic()
            self.bar.value = done / total if total else 0
            self.status.show(faint(label))

    def _set_running(self, running: bool) -> None:
        self.button.description = "Stop" if running else self._label
        self.button.icon = "stop" if running else "play"
        self.button.button_style = "" if running else "primary"
        self.bar.value = 0
        self.bar.layout.display = None if running else "none"
        if running:
            self.status.show(faint("Working…"))
        self.running = running
