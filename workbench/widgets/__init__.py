"""Controls wired to plots and measurements, and the displays that notebooks share."""

from importlib import import_module
from typing import Any

_HOMES = {
    "answer": "widgets.markup",
    "note": "widgets.markup",
    "table": "widgets.markup",
    "follower_explorer": "widgets.explorer",
    "amdahl_explorer": "widgets.what_if",
    "draft_stepper": "explain.draft_stepper",
    "stage_stepper": "explain.stage_stepper",
    "tuned_ideas": "explain.ideas_stepper",
    "part_source": "explain.listings",
    "draft_viewer": "speculation.widgets",
    "model_picker": "models.picker",
    "what_fits": "hardware.widgets",
    "machine_part": "hardware.widgets",
    "ledger": "publish.ledger_view",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"workbench.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'workbench.widgets' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
