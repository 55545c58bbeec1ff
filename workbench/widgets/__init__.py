"""Controls wired to plots and measurements, and the displays that notebooks share."""

from workbench.lazy import lazy_names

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
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
