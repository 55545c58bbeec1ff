"""Figures: a polars frame in, a plotly figure out. Nothing here measures."""

from importlib import import_module
from typing import Any

_HOMES = {
    "followers": "plot.follower_figures",
    "follower_tail": "plot.follower_figures",
    "single_followers": "plot.follower_figures",
    "layout_bytes": "plot.follower_figures",
    "stages": "plot.stage_figures",
    "stages_by_size": "plot.stage_figures",
    "amdahl": "plot.amdahl_figures",
    "amdahl_ceiling": "plot.amdahl_figures",
    "amdahl_by_speed": "plot.amdahl_figures",
    "waterfall": "explain.figures",
    "head_to_head": "explain.figures",
    "verify_curve": "speculation.plots",
    "ranking": "speculation.plots",
    "predictions": "speculation.plots",
    "comparison": "speculation.plots",
    "bandwidth": "hardware.plots",
    "roofline": "hardware.plots",
    "sweep": "hardware.plots",
    "projections": "hardware.plots",
    "startup": "hardware.plots",
    "fits": "hardware.plots",
    "from_results": "publish.catalogue",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
