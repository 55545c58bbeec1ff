"""A notebook's cells run in this process, as a reader's script would run them."""

import ast
import sys

import ipywidgets as ipw
import nbformat
import plotly.graph_objects as go

from tests.support import ROOT
from workbench.core.display import Shown
from workbench.core.host import engine_build
from workbench.hardware.survey import Survey
from workbench.models import engines, llama
from workbench.widgets.markup import Html
from workbench.widgets.stills import as_text

# What a reader who is in a hurry would type over the notebooks' own numbers.
SMALLER = {
    "01_start_here": [("text = corpus.replay_part", "text = corpus.replay_part.prefix(0.1)")],
    "02_followers": [
        ("static_part, corpus.replay_part", "static_part.prefix(2), corpus.replay_part.prefix(0.2)")
    ],
    "03_stages": [
        ("prefix(4)", "prefix(1)"),
        ("prefix(0.05)", "prefix(0.02)"),
        ("[0, 1, 4]", "[0, 0.3, 1]"),
        *[("repeats=5", "repeats=2")] * 2,
        ("repeats=7", "repeats=2"),
        ("RUN = False", "RUN = True"),
        ("range(5)", "range(1)"),
    ],
    "04_amdahl": [
        ("prefix(4)", "prefix(1)"),
        ("prefix(0.05)", "prefix(0.02)"),
        ("tokens=24, depth=256", "tokens=4, depth=32"),
        ("max_tokens=64, repeats=4", "max_tokens=24, repeats=2"),
    ],
}
# For a new process: llama-cpp-python is the only engine that is looked for, and it is not there.
HIDE_ENGINES = """
import sys
sys.modules["llama_cpp"] = None
from workbench.core.host import engine_build
from workbench.models import engines
engine_build.wait = lambda: None
engines.ENGINES = engines.ENGINES[:1]
"""


def hide_engines(patch):
    """As HIDE_ENGINES does, until `patch` is undone."""
    patch.setitem(sys.modules, "llama_cpp", None)
    patch.setattr(engine_build, "wait", lambda: None)  # for an install that is under way
    patch.setattr(engines, "ENGINES", engines.ENGINES[:1])
    llama.library.cache_clear()  # An earlier test may have loaded it.


def code_of(name, *edits):
    """The code cells, made smaller. Each (old, new) is typed into the first cell that has it."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    for old, new in [*SMALLER.get(name, []), *edits]:
        at = next(at for at, source in enumerate(sources) if old in source)
        sources[at] = sources[at].replace(old, new, 1)
    return sources


class Page(list):
    """Everything that some cells showed, in order."""

    @property
    def figures(self):
        return [shown for shown in self if isinstance(shown, go.Figure)]

    @property
    def texts(self):
        return [text_of(shown) for shown in self if not isinstance(shown, go.Figure)]

    @property
    def answer(self):
        return self.texts[-1]


def text_of(shown):
    if isinstance(shown, Survey):
        shown = Shown.view(shown)
    if isinstance(shown, ipw.Widget):
        return as_text(shown)
    return Html(shown._repr_html_()).as_text() if hasattr(shown, "_repr_html_") else str(shown)


def run(sources, names=None):
    """Fails on a figure with nothing in it, or a widget that broke. `names` gets the variables."""
    page, names = Page(), {} if names is None else names
    names["display"] = page.append
    for source in sources:
        cell = ast.parse(source)
        last = cell.body.pop() if cell.body and isinstance(cell.body[-1], ast.Expr) else None
        exec(compile(cell, "<cell>", "exec"), names)
        if last and (shown := eval(ast.unparse(last), names)) is not None:
            page.append(shown)
    assert all(figure.data for figure in page.figures)
    assert not [text for text in page.texts if "Unexpected " in text]
    return page
