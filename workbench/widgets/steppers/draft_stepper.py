"""Steps through any text guess by guess. The view is draft_stepper.js, which the site shares."""

import json
from collections.abc import Iterable
from typing import Any

import anywidget
import ipywidgets as ipw
import traitlets

from workbench.core.errors import InputError
from workbench.core.formats import counted
from workbench.drafting.drafter import CacheSource, checked_caches
from workbench.drafting.walk import Walker, first_settings
from workbench.text.tokenizers import TokenizerSource
from workbench.text.tokenizers import tokenizer as load_tokenizer
from workbench.widgets import base, scripts
from workbench.widgets.markup import Html, div
from workbench.widgets.tokens import token_run

CONTROLS = ("length", "share", "text", "caches")
# Each is a text, and a text that came before it.
EXAMPLES = {
    "a rhyme": (
        "The cat sat on the mat. The dog sat on the log. "
        "The cat sat on the mat, and the dog sat on the cat.",
        "",
    ),
    "code": (
        "def __init__(self, width, height):\n    self.width = width\n    self.height = height\n"
        "def __repr__(self):\n    return f'Box({self.width}, {self.height})'",
        "",
    ),
    "an edit": (
        "Fix the typo: The night train to Lisbon leaves from platfrom nine at ten past eight.\n"
        "Fixed: The night train to Lisbon leaves from platform nine at ten past eight.",
        "",
    ),
    "a poem": (
        "Slow herons fold grey weather into reeds, while distant engines argue with rain.",
        "",
    ),
    "a third letter": (
        "Dear Cleo, thank you for your order. It will be sent within nine days.",
        "Dear Ana, thank you for your order. It will be sent within two days.\n"
        "Dear Ben, thank you for your order. It will be sent within two days.",
    ),
}


def draft_stepper(
    text: str | None = None,
    *,
    static: CacheSource = None,
    tokenizer: TokenizerSource = None,
    controls: Iterable[str] = CONTROLS,
) -> ipw.Widget:
    """Plays a text as if a model were writing it, and explains every guess of the drafter.

    `controls` are those beside Step and Back: length, share, text, and caches for all the rest.
    """
    if not isinstance(text, str | None):
        raise InputError(f"The text must be a string, not {type(text).__name__}.")
    shown = [controls] if isinstance(controls, str) else list(controls)
    if unknown := [control for control in shown if control not in CONTROLS]:
        raise InputError(f"There is no control {unknown[0]!r}; choose from {', '.join(CONTROLS)}.")
    loaded = load_tokenizer(tokenizer)
    cache, _ = checked_caches(static, None, loaded)
    settings = first_settings(EXAMPLES["a rhyme"][0] if text is None else text, cache is not None)
    if "caches" not in shown:  # One share then stands for every n.
        limits = settings["limits"]["context"]
        limits[:] = [(least, limits[-1][1]) for least, _ in limits]
    return base.column(DraftStepper(Walker(loaded, cache), settings | {"controls": shown}))


def setup(settings: dict[str, Any]) -> dict[str, Any]:
    return {"settings": settings, "examples": EXAMPLES, "usual": first_settings("", static=False)}


class DraftStepper(anywidget.AnyWidget):
    """Replies travel in a stock widget, since an anywidget that starts slowly loses messages."""

    _esm = scripts.bundle("widgets/steppers/draft_widget.js")
    _css = scripts.stylesheet()
    setup = traitlets.Unicode().tag(sync=True)
    settings = traitlets.Dict().tag(sync=True)  # as last typed and set
    start = traitlets.Int()  # of the pass that was last shown
    replies_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, walker: Walker, settings: dict[str, Any]) -> None:
        self._walker, self._replies = walker, ipw.Label()
        self._walk = walker.walk(settings)
        opening = {"walk": self._walk}
        if passes := self._walk["passes"]:
            first = next((step for step in passes if step["accepted"]), passes[0])
            opening["trace"] = walker.trace(settings, first["start"], 0)
        given = json.dumps(setup(settings) | {"opening": opening})
        super().__init__(setup=given, settings=settings, replies_id=self._replies.model_id)
        self.start = first["start"] if passes else 0
        self.on_msg(self._reply)

    def _reply(self, _widget: object, asked: dict[str, Any], _buffers: object) -> None:
        reply = {"id": asked["id"]}
        try:
            if asked["question"] == "walk":
                self.settings = asked["given"][0]
                reply["answer"] = self._walk = self._walker.walk(self.settings)
            else:
                reply["answer"] = self._walker.trace(*asked["given"])
                self.start = asked["given"][1]
        except Exception as error:  # Jupyter would hide it, and the view would wait for ever.
            reply["error"] = str(error) or type(error).__name__
        self._replies.value = json.dumps(reply)

    def still(self) -> Html:
        """The text with its accepted guesses marked, and the draft that was last looked at."""
        ids, passes, spelt = (self._walk[key] for key in ("ids", "passes", "spelt"))

        def chips(tokens: list[int], kinds: Iterable[str]) -> Html:
            return token_run([spelt[token].encode("latin-1") for token in tokens], kinds)

        free = {step["start"] + at for step in passes for at in range(step["accepted"])}
        text = chips(ids, ("accepted" if at in free else "plain" for at in range(len(ids))))
        totals = f"{counted(len(passes), 'pass')}, with {counted(len(free), 'guess')} accepted."
        shown = div("spaced", text) + div("bold", totals)
        for number, step in enumerate(passes, 1):
            if step["start"] == self.start and (draft := step["draft"]):
                kinds = ["accepted"] * step["accepted"] + ["rejected"] * len(draft)
                shown += div("spaced", f"Pass {number} drafted ", chips(draft, kinds))
        return shown
