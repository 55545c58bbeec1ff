"""A list of the models on this machine, with room to name another or to fetch a small one."""

import json
import os
import secrets
import warnings
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import traitlets

from workbench.core import store
from workbench.core.errors import UnavailableError, WorkbenchWarning
from workbench.models import discovery, engines, locate
from workbench.widgets.base import Message, Panel, RunButton, TextView, row, typed_path
from workbench.widgets.markup import faint

_OTHER = ""
_CHOICE_VERSION = 1
_DEMONSTRATION = "The default is too small for real use. Pick one of yours, or download a real one."
_KEPT = "Run All measures this model. A notebook that you have not run yet starts from it too."
# Stands for the notebook where no Jupyter server names one.
_THIS_KERNEL = secrets.token_hex(8)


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
            lambda: locate.gguf_model(locate.SMALL_REAL_MODEL),
            lambda model: self._select(str(model.path), f"{model.name} (downloaded)"),
        )
        super().__init__([row(self.choice, self.typed), self.hint, self.fetch, self.message])
        if earlier := _choice_in(_own_file() if _own_file().exists() else _shared_file()):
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
        source = typed_path(self.typed) if other else self.choice.value
        self.value = None if source in ("", locate.DEFAULT_MODEL) else source
        self.hint.show(faint(_KEPT if self.value else _DEMONSTRATION))
        with self.message.catching():
            for path in [_own_file(), _shared_file()] if change else [_own_file()]:
                path.parent.mkdir(exist_ok=True)
                with store.atomic_write(path) as file:
                    file.write_text(json.dumps({"version": _CHOICE_VERSION, "model": self.value}))

    def can_run(self) -> bool:
        """Whether there is an engine, and the model for it. If not, a warning says what is missing.

        Only the default model can give False. One that you chose raises the error instead, so that
        nothing ever stands in for it.
        """
        try:
            engines.session_for(self.value)
        except UnavailableError as missing:
            if self.value:
                raise
            warnings.warn(f"No model was run. {missing}", WorkbenchWarning, stacklevel=2)
            return False
        return True

    def can_draft(self) -> bool:
        """Whether `wb.generate` can run it with our drafters, as llama-server alone cannot."""
        return self.can_run() and engines.require(None, self.value).gives_logits


def _label(found: dict[str, Any]) -> str:
    kind = "MLX, " if found["quantisation"].startswith("MLX") else ""
    return f"{found['name']} ({found['held_by']}, {kind}{found['size_gb']:.1f} GB)"


def _shared_file() -> Path:
    """The last pick in any notebook."""
    return store.cache_dir() / "picked-model.json"


def _own_file() -> Path:
    """What this notebook shows. Run All makes a new picker, which must show the same."""
    notebook = os.environ.get("JPY_SESSION_NAME", _THIS_KERNEL)
    return store.cache_dir() / "picked-models" / f"{store.key_of(notebook)}.json"


def _choice_in(file: Path) -> str | None:
    try:
        saved = json.loads(file.read_bytes())
        known = saved["version"] == _CHOICE_VERSION and isinstance(saved["model"], str)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return saved["model"] if known else None


def model_picker() -> ModelPicker:
    """Lists this machine's models. Its `value` goes to any `model=`; None is the default."""
    return ModelPicker()
