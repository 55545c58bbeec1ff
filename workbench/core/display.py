"""Lets a result show itself in a notebook without importing `widgets/`, which knows how."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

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
