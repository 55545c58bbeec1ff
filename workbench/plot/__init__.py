"""Figures: a polars frame in, a plotly figure out. Nothing here measures."""

from workbench.lazy import lazy_names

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
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
