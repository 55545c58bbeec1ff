"""A notebook's cells run in this process, as a reader's script would run them."""

import ast
import sys

import nbformat

from tests.support import ROOT
from workbench.core.host import engine_build
from workbench.models import engines, llama

# What a reader who is in a hurry would type over the notebooks' own numbers.
SMALLER = {
    "01_start_here": [
        ("replay_part, repeats", "replay_part.prefix(0.1), repeats"),
        ("replay_part, static", "replay_part.prefix(0.1), static"),
    ],
    "02_followers": [
        ("static_part, corpus.replay_part", "static_part.prefix(2), corpus.replay_part.prefix(0.2)")
    ],
    "03_stages": [
        ("[0, 0.5, 2, 7]", "[0, 0.3, 1]"),
        ("text_mb = 0.2", "text_mb = 0.04"),
        ("repeats = 3", "repeats = 2"),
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
    """The code cells, with each (old, new) of `edits` typed into the first cell that has it."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    for old, new in edits:
        at = next(at for at, source in enumerate(sources) if old in source)
        sources[at] = sources[at].replace(old, new, 1)
    return sources


def run(sources, names=None):
    """What the last cell shows, as HTML. `names` receives the variables."""
    names = {} if names is None else names
    names["display"] = lambda _: None
    *before, last = ast.parse("\n".join(sources)).body
    exec(compile(ast.Module(before, []), "<cells>", "exec"), names)
    return eval(ast.unparse(last), names)._repr_html_()
