"""What runs in a reader's browser: a notebook's steppers, the race, and the scripts for both."""

import base64
import functools
import hashlib
import json
import platform
from typing import Any

import ipywidgets as ipw
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from workbench.core.binding import toolchain
from workbench.core.errors import InputError
from workbench.corpora.builtin import stdlib_parts
from workbench.corpora.sources import Span
from workbench.drafting.walk import MOST_CHARACTERS, MOST_TOKENS, first_settings
from workbench.plot import colours
from workbench.publish.pages import render
from workbench.publish.site import wasm
from workbench.publish.site.recording import record
from workbench.widgets import scripts
from workbench.widgets.steppers import draft_stepper
from workbench.widgets.what_if import WhatIf

# Enough for the stages to differ, and little enough to load in a moment.
CORPUS_MB, _TEXT_MB = 1, 0.1
_ROUNDS = 5
_RECORDED = {"wb-stage-stepper", "wb-ideas", "wb-ledger"}


def _view(name: str, setup: object, meanwhile: str = "This part needs JavaScript.") -> Markup:
    holder = Markup('<div data-view="{}">{}</div><script type="application/json">{}</script>')
    return holder.format(name, meanwhile, htmlsafe_json_dumps(setup, separators=(",", ":")))


def needs_plotly(view: str) -> bool:
    return not view.startswith('<div data-view="draft">')


def stepper(widget: ipw.Widget) -> Markup:
    """A notebook's stepper, starting where it now stands."""
    match getattr(widget, "children", ()):
        case [draft_stepper.DraftStepper() as inner]:
            view = _view("draft", draft_stepper.setup(inner.settings), "Starting the drafter…")
            megabytes = inner.settings["static"] and CORPUS_MB
            return view + render("site/tokens.html", megabytes=megabytes)
        case [WhatIf() as inner]:
            return _view("what-if", {"setup": json.loads(inner.setup), "chosen": inner.chosen})
    if _RECORDED.intersection(getattr(widget, "_dom_classes", ())):
        return _view("recorded", record(widget))
    raise InputError(
        "This widget needs Python to run. Those that can be saved are draft_stepper, "
        "stage_stepper, tuned_ideas, amdahl_explorer and ledger; of another, save a figure."
    )


@functools.cache
def texts() -> tuple[str, str]:
    """A sample of Python's own library, and other files of it to replay."""
    spans = map(Span, stdlib_parts(), (0, 0), (int(CORPUS_MB * 1e6), int(_TEXT_MB * 1e6)))
    corpus, text = (b"".join(span.blocks()).decode("utf-8", "ignore") for span in spans)
    return corpus, text


def race_setup() -> dict[str, Any]:
    library = f"Python {platform.python_version()}'s library"
    corpus, text = texts()

    def named(name: str, content: str) -> dict[str, str]:
        return {"name": name, "hash": hashlib.sha256(content.encode()).hexdigest()}

    return {
        "worker": scripts.bundle("publish/site/scripts/worker.js"),
        "text": text,
        "limits": first_settings("", static=True)["limits"],
        "colours": colours.STAGE_COLOURS,
        "rounds": _ROUNDS,
        "staticMb": CORPUS_MB,
        "engine": "the workbench's C library, as WebAssembly",
        "inputs": {
            "corpus": named(f"{CORPUS_MB} MB of {library}", corpus),
            "text": named(f"{_TEXT_MB} MB more of it", text),
            "tokenizer": {"name": "words"},
        },
        "code": {
            "compiler": wasm.compiler(),
            "flags": " ".join(wasm.flags()),
            "native": toolchain()["source_hash"](),
        },
    }


def engine_script(*, with_corpus: bool = True) -> str:
    """A script and not data to fetch, so that a page also works when it is opened as a file."""
    engine = {
        "wasm": base64.b64encode(wasm.module()).decode(),
        "corpus": texts()[0] if with_corpus else "",
        "mostTokens": MOST_TOKENS,
        "mostCharacters": MOST_CHARACTERS,
    }
    return f"globalThis.workbenchEngine = {htmlsafe_json_dumps(engine)};"


def script(entry: str) -> str:
    return '(() => {"use strict";\n' + scripts.bundle(f"publish/site/scripts/{entry}") + "})();"


def script_for(widget: ipw.Box, view: Markup) -> str:
    """All that one stepper needs on a page of its own, but plotly.js."""
    if needs_plotly(view):
        return script("page.js")
    return engine_script(with_corpus=widget.children[0].settings["static"]) + script("page.js")


def stylesheet() -> str:
    """The widgets' own, after the variables that JupyterLab would have set for them."""
    return render("site/theme.css") + Markup(scripts.stylesheet())
