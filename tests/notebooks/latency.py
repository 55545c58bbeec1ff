"""Times Run All in a real JupyterLab, or with --controls how fast each control answers.

python -m tests.notebooks.latency 02_followers 04_amdahl

Run All is timed as a newcomer meets it: the notebook as it is shipped, a new kernel, and a cache
folder that holds the model and nothing else.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import workbench as wb
from tests.notebooks.lab import PANEL, running_lab
from workbench.core.store import cache_dir

# From now until a figure or a stepper is drawn, and until each cell has ended.
CLOCK = f"""() => {{
  const began = performance.now(), seconds = () => (performance.now() - began) / 1000;
  const cells = {PANEL}.content.widgets.map(cell => cell.model).filter(m => m.type === 'code');
  window.times = {{cells: []}};
  setInterval(() => {{
    if (document.querySelector('[data-state=drawn], .wb-bench')) times.first ??= seconds();
    cells.forEach((cell, at) => {{ if (cell.executionCount) times.cells[at] ??= seconds() }});
  }}, 100);
}}"""
# From the last input event to the last change in that widget. Its hidden still follows later.
WATCH = """control => {
  const output = control.closest('.jp-OutputArea-child');
  window.watcher?.disconnect();
  window.watcher = new MutationObserver(() => { window.changedAt = performance.now() });
  window.watcher.observe(output, {subtree: true, childList: true, characterData: true});
  for (const kind of ['input', 'change', 'click', 'keydown'])
    output.addEventListener(kind, () => { window.actedAt = performance.now() }, true);
}"""
QUIET = "performance.now() - Math.max(window.actedAt, window.changedAt ?? 0) > 450"
LABEL = """control => (control.closest('.jupyter-widgets').querySelector('label')?.textContent
  || control.textContent || control.title || control.className).trim().slice(0, 32)"""


def choose(control, turn):
    control.select_option(index=(turn + 1) % control.locator("option").count())


ACTIONS = {
    "select": choose,
    ".noUi-handle": lambda control, turn: control.press(("ArrowRight", "ArrowLeft")[turn % 2]),
    ".widget-text:not(:has([list])) [type=text], textarea": (
        lambda control, turn: control.press(("s", "Backspace")[turn % 2])
    ),
    "[type=checkbox], .widget-toggle-button, .widget-button:not(.wb-run *)": (
        lambda control, _: control.click()
    ),
}


def answers_ms(notebook, control, act, turns):
    times = []
    for turn in range(turns):
        if control.is_visible() and control.is_enabled():
            control.evaluate(WATCH)
            act(control, turn)
            notebook.wait_until(QUIET)
            times.append(notebook.page.evaluate("() => window.changedAt - window.actedAt"))
    return [time for time in times if time > 0]


def time_controls(notebook, name):
    notebook.run_all()
    for selector, act in ACTIONS.items():
        for control in notebook.page.locator(".jp-OutputArea").locator(selector).all():
            if times := answers_ms(notebook, control, act, turns=4):
                median, label = statistics.median(times), control.evaluate(LABEL)
                print(f"{name:18} {label:32} {median:4.0f} ms, worst {max(times):.0f}")


def time_run_all(notebook, name):
    notebook.page.evaluate(CLOCK)
    began = time.perf_counter()
    notebook.run_all()
    seconds, times = time.perf_counter() - began, notebook.page.evaluate("() => window.times")
    print(f"{name:18} Run All {seconds:.1f} s, first figure {times['first']:.1f} s")
    print("  cells end at", *(f"{end:.1f}" for end in times["cells"]), flush=True)


def keep_only_the_model(usual, cache):
    shutil.rmtree(cache, ignore_errors=True)
    shutil.copytree(usual / "models", cache / "models")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--controls", action="store_true", help="on small inputs")
    parser.add_argument("--save", type=Path, help="a folder for the notebooks as they ran")
    options = parser.parse_args()
    wb.model()
    usual = cache_dir()
    with tempfile.TemporaryDirectory() as home:
        cache = Path(home, "cache")
        os.environ |= {"WORKBENCH_CACHE": str(cache), "CCACHE_DISABLE": "1"}
        with running_lab(Path(home), quick=options.controls) as lab:
            for name in options.names:
                keep_only_the_model(usual, cache)
                with lab.open(name) as notebook:
                    try:
                        (time_controls if options.controls else time_run_all)(notebook, name)
                    finally:
                        if options.save:
                            notebook.page.evaluate(f"() => {PANEL}.context.save()")
                            shutil.copy(lab.folder / f"{name}.ipynb", options.save)


if __name__ == "__main__":
    main()
