"""A workbench for n-gram speculative decoding. __init__.pyi lists its public API."""

import sys

import lazy_loader

from workbench.core import display as _display

# Imported on first use, so that a command need not load plotly or an engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _view(result: object) -> object:
    from workbench.widgets.result_views import view

    return view(result)


_display.Shown.view = _view
if "ipykernel" in sys.modules:
    _display.show_warnings_as_notes()
    _display.show_interrupts_as_one_line()
