"""Lets a result show itself in a notebook without importing `widgets/`, which knows how."""

import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar

from workbench.core import paths
from workbench.core.errors import WorkbenchWarning


class Shown:
    # Takes a result and returns its HTML. The package's root supplies it.
    view: ClassVar[Callable[[Any], Any]]

    def _repr_html_(self) -> str:
        return Shown.view(self)._repr_html_()


def show_warnings_as_notes() -> None:
    """For a kernel, which would print ours on a red strip with a path. Others stay as they are."""
    from IPython import get_ipython
    from IPython.display import display

    usual = warnings.showwarning
    shown_in_cell: set[str] = set()

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if not isinstance(message, WorkbenchWarning):
            usual(message, *where, **more)
        elif str(message) not in shown_in_cell:
            shown_in_cell.add(str(message))
            display(Shown.view(message))

    if shell := get_ipython():
        shell.events.register("pre_execute", shown_in_cell.clear)
        warnings.showwarning = show  # type: ignore[assignment]


def show_interrupts_as_one_line() -> None:
    """For a kernel. An interrupt of the reader's own code keeps its traceback."""
    from IPython import get_ipython

    def show(shell: Any, kind: type, interrupt: Any, trace: TracebackType, tb_offset: Any) -> None:
        files = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(trace))
        if any(file.is_relative_to(paths.PACKAGE) for file in files):
            interrupt._render_traceback_ = lambda: ["Interrupted. Run the cell to start again."]
        shell.showtraceback((kind, interrupt, trace))

    if (shell := get_ipython()) and not shell.custom_exceptions:
        shell.set_custom_exc((KeyboardInterrupt,), show)
