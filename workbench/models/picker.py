"""A list of the models on this machine, with room to name another."""

from typing import Any

import ipywidgets as ipw
import traitlets

from workbench.models import discovery, sources
from workbench.models.model import Model
from workbench.widgets.base import Message, row

_OTHER = ""


class ModelPicker(ipw.VBox):
    value = traitlets.Unicode(None, allow_none=True)

    def __init__(self) -> None:
        self.message = Message()
        options = [(f"{sources.DEFAULT_MODEL.split('/')[1]} (the default)", sources.DEFAULT_MODEL)]
        with self.message.catching():
            options += [
                (f"{found['name']} ({found['held_by']}, {found['size_gb']:.1f} GB)", found["path"])
                for found in discovery.find_models().iter_rows(named=True)
                if found["name"] != sources.converted_name(sources.DEFAULT_MODEL)
            ]
        self.choice = ipw.Dropdown(
            description="Model", options=[*options, ("Another…", _OTHER)], layout={"width": "460px"}
        )
        self.typed = ipw.Text(
            placeholder="A GGUF file, owner/repo/file.gguf or a hub name", layout={"width": "380px"}
        )
        super().__init__([row(self.choice, self.typed), self.message])
        self.add_class("wb-model-picker")
        for control in (self.choice, self.typed):
            control.observe(self._update, "value")
        self._update()

    def _update(self, _change: Any = None) -> None:
        other = self.choice.value == _OTHER
        self.typed.layout.display = None if other else "none"
        source = self.typed.value.strip().strip("'\"") if other else self.choice.value
        self.value = None if source in ("", sources.DEFAULT_MODEL) else source

    def model(self) -> Model:
        return sources.model(self.value)


def model_picker() -> ModelPicker:
    """Its `value` is what `wb.model` takes, None for the default; `model()` is that model."""
    return ModelPicker()
