"""Figures: a polars frame in, a plotly figure out. Nothing here measures."""

from importlib import import_module
from typing import Any

_HOMES = {
    "bandwidth": "hardware.plots",
    "roofline": "hardware.plots",
    "sweep": "hardware.plots",
    "projections": "hardware.plots",
    "startup": "hardware.plots",
    "fits": "hardware.plots",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
