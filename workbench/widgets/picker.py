"""A list of the models on this machine, with room to name another or to fetch a small one."""

import json
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import polars as pl
import traitlets
from IPython.display import display

from workbench.core import store
from workbench.core.errors import InputError, UnavailableError, WorkbenchError
from workbench.hardware.projection import project_generation
from workbench.models import discovery, engines, locate
from workbench.models.engine import Description
from workbench.models.generation import time_generation
from workbench.speculation.advisor.advice import Advice
from workbench.speculation.advisor.advise import advise
from workbench.widgets.base import Message, Panel, RunButton, TextView, row
from workbench.widgets.markup import faint, note

_OTHER = ""
_CHOICE_VERSION = 1
_DEMONSTRATION = "The default is too small for real use. Pick one of yours, or download a real one."
_KEPT = "Run All measures this model. The other notebooks start from it too."


class ModelPicker(Panel):
    value = traitlets.Unicode(None, allow_none=True)

    def __init__(self) -> None:
        self.message = Message()
        options = [
            (f"{locate.DEFAULT_MODEL.split('/')[1]} (a demonstration)", locate.DEFAULT_MODEL)
        ]
        with self.message.catching():
            options += [
                (_label(found), found["path"])
                for found in discovery.find_models().iter_rows(named=True)
                if found["name"] != locate.converted_name(locate.DEFAULT_MODEL)
            ]
        self.choice = ipw.Dropdown(
            description="Model", options=[*options, ("Another…", _OTHER)], layout={"width": "460px"}
        )
        self.typed = ipw.Text(
            placeholder="A GGUF, an MLX folder or a hub name", layout={"width": "380px"}
        )
        self.hint = TextView()
        name = discovery.name_of(Path(locate.SMALL_REAL_MODEL))
        self.fetch = RunButton(
            f"Download {name} ({locate.SMALL_REAL_BYTES / 1e9:.1f} GB) and use it",
            lambda: locate.model(locate.SMALL_REAL_MODEL),
            lambda model: self._select(str(model.path), f"{model.name} (downloaded)"),
        )
        super().__init__([row(self.choice, self.typed), self.hint, self.fetch, self.message])
        if earlier := _last_choice():
            self._select(earlier)
        self.add_class("wb-model-picker")
        for control in (self.choice, self.typed):
            control.observe(self._update, "value")
        self._update()

    def _select(self, source: str, label: str | None = None) -> None:
        """What is not listed is added under `label`, or else typed in."""
        *listed, other = self.choice.options
        if same := [
            value for _, value in listed if Path(value).resolve() == Path(source).resolve()
        ]:
            self.choice.value = same[0]
        elif label:
            self.choice.options = [*listed, (label, source), other]
            self.choice.value = source
        else:
            self.typed.value, self.choice.value = source, _OTHER

    def _update(self, change: Any = None) -> None:
        other = self.choice.value == _OTHER
        self.typed.layout.display = None if other else "none"
        source = self.typed.value.strip().strip("'\"") if other else self.choice.value
        self.value = None if source in ("", locate.DEFAULT_MODEL) else source
        self.hint.show(faint(_KEPT if self.value else _DEMONSTRATION))
        if change:
            with self.message.catching(), store.atomic_write(_choice_file()) as file:
                file.write_text(json.dumps({"version": _CHOICE_VERSION, "model": self.value}))

    def model(self) -> Description:
        """The chosen model, fetched if need be."""
        return engines.model(self.value)

    def _steppable(self) -> Description | None:
        """None with llama-server alone, so that a notebook skips what needs our own loop."""
        model = self.model()
        return model if engines.require(None, model).gives_logits else None

    def speed(
        self, tokens_per_s: float | None = None
    ) -> tuple[pl.DataFrame | float, Description | None]:
        """`wb.time_generation` of the chosen model, and that model; or the speed given, and None.

        If the default model cannot run, an estimate stands in. Nothing does for one you chose.
        """
        if tokens_per_s:
            return tokens_per_s, None
        try:
            return time_generation(self.value), self._steppable()
        except WorkbenchError as missing:
            if self.value:
                raise
            instead = "Or type its speed. Until then, an estimate for this machine stands in."
            display(note(f"No model was timed. {missing}\n{instead}", "warning"))
            return project_generation().head(1), None

    def advise(self, workloads: Any = None) -> tuple[Advice, Description | None]:
        """`wb.advise` for the chosen model, with its leaders checked, and that model.

        If the default model cannot run the built-in workloads, recorded answers stand in.
        """
        try:
            found = advise(workloads, model=self.value, verify=True, repeats=2)
            return found, self._steppable()
        except UnavailableError as problem:
            if self.value or workloads:
                raise
            instead = "Recorded answers and a published verify curve, from an M2 Ultra, stand in."
            display(note(f"No model was run. {problem}\n{instead}", "warning"))
            return advise("recorded", curve="m2-ultra-7b"), None


def _label(found: dict[str, Any]) -> str:
    kind = "MLX, " if found["quantisation"].startswith("MLX") else ""
    return f"{found['name']} ({found['held_by']}, {kind}{found['size_gb']:.1f} GB)"


def _choice_file() -> Path:
    """Run All makes a new picker, and each notebook has its own kernel."""
    return store.cache_dir() / "picked-model.json"


def _last_choice() -> str | None:
    try:
        saved = json.loads(_choice_file().read_bytes())
        known = saved["version"] == _CHOICE_VERSION and isinstance(saved["model"], str)
    except (InputError, OSError, ValueError, KeyError, TypeError):
        return None
    return saved["model"] if known else None


def model_picker() -> ModelPicker:
    """Its `value` is what `wb.model` takes, None for the default; `model()` is that model."""
    return ModelPicker()
