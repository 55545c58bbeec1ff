"""Works every control of some notebooks, and prints how long the page took to finish changing.

python -m tests.notebooks.latency 02_followers 04_amdahl
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from tests.notebooks.lab import running_lab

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--turns", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, running_lab(Path(home)) as lab:
        for name in options.names:
            with lab.open(name) as notebook:
                notebook.run_all()
                for selector, act in ACTIONS.items():
                    for control in notebook.page.locator(".jp-OutputArea").locator(selector).all():
                        if times := answers_ms(notebook, control, act, options.turns):
                            median, label = statistics.median(times), control.evaluate(LABEL)
                            print(f"{name:18} {label:32} {median:4.0f} ms, worst {max(times):.0f}")


if __name__ == "__main__":
    main()
