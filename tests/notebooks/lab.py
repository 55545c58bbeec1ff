"""A real JupyterLab on loopback, driven through Chromium."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import nbformat
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from tests.notebooks.cells import HIDE_ENGINES, SMALLER
from tests.support import ROOT
from workbench.cli.notebook_copies import lab_command

PATIENCE_MS = 300_000
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Cells out of sight stay in the page, where a test can count what they drew.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
PANEL = "window.jupyterapp.shell.currentWidget"
CODE_CELLS = f"{PANEL}.content.widgets.map(cell => cell.model).filter(m => m.type === 'code')"
MARKS = ".trace .point, .trace .js-line, .trace .js-fill, .trace .textpoint, .trace path, .hm image"


def find_chromium():
    names = ["chromium", "chromium-browser", "google-chrome"]
    mac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    return next(filter(None, map(shutil.which, [*names, mac])), None)


class Notebook:
    """One open notebook. `page` is Playwright's."""

    def __init__(self, page):
        self.page = page

    def command(self, name, **arguments):
        script = "([name, args]) => { window.jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def wait_for_kernel(self):
        kernel = f"window.jupyterapp && {PANEL}?.sessionContext?.session?.kernel"
        self.wait_until(f"({kernel})?.status === 'idle' && {PANEL}.content.widgets.length")

    def get_ready(self):
        self.wait_for_kernel()
        self.page.evaluate("() => window.jupyterapp.shell.collapseLeft()")
        self.set_theme("light")

    def save_and_reload(self):
        self.page.evaluate(f"() => {PANEL}.context.save()")
        self.page.reload()
        self.wait_for_kernel()

    def wait_until(self, condition):
        self.page.wait_for_function(f"() => Boolean({condition})", polling=250)

    def edit(self, old, new):
        """Replaces text in the first code cell that has it."""
        self.page.evaluate(
            f"""([old, changed]) => {{
              const cell = {CODE_CELLS}.find(m => m.sharedModel.source.includes(old)).sharedModel;
              cell.setSource(cell.source.replace(old, changed));
            }}""",
            [old, new],
        )

    def restart(self):
        self.page.evaluate(f"() => {PANEL}.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def run_all(self):
        """Runs every cell, and fails on an error or on a figure with nothing in it."""
        self.run_until_error()
        self.check()

    def run_until_error(self):
        cells = CODE_CELLS
        self.page.evaluate(f"() => {cells}.forEach(m => m.clearExecution())")
        self.command("notebook:run-all-cells")
        failed = "m.outputs.toJSON().some(output => output.output_type === 'error')"
        try:
            self.wait_until(f"{cells}.every(m => m.executionCount) || {cells}.some(m => {failed})")
        except PlaywrightTimeout:
            slow = f"() => {cells}.find(m => !m.executionCount)?.sharedModel.source"
            raise AssertionError(f"Still running:\n{self.page.evaluate(slow)}") from None

    def outputs(self):
        cells = self.page.evaluate(f"() => {PANEL}.model.toJSON().cells")
        return [output for cell in cells for output in cell.get("outputs", [])]

    def check(self):
        errors = ["\n".join(o["traceback"]) for o in self.outputs() if "traceback" in o]
        assert not errors, re.sub(r"\x1b\[[0-9;]*m", "", errors[0])
        self.settle()
        text = self.page.locator(".jp-Notebook").inner_text()
        assert not re.search("Error displaying widget|Click to show javascript error", text)
        unexpected = self.page.locator(".wb-error", has_text=re.compile("^Unexpected "))
        assert not unexpected.all_inner_texts()
        for figure in self.figures():
            assert figure["state"] == "drawn" and figure["marks"] > 0, figure

    def settle(self):
        """Waits until every widget is on the page and every visible figure has been drawn."""
        self.wait_until(
            """[...document.querySelectorAll('.jp-OutputArea-output')].every(output =>
                 !output.textContent.startsWith('Loading widget')
                 && (output.dataset.mimeType !== 'application/vnd.jupyter.widget-view+json'
                     || output.childElementCount))
               && [...document.querySelectorAll('wb-still')].every(still =>
                 !still.childElementCount || !document.querySelector('.' + still.dataset.of))
               && [...document.querySelectorAll('.wb-view, wb-figure')].every(view => {
                 const state = view.querySelector('.wb-figure')?.dataset.state;
                 return !view.clientWidth || (state && state !== 'waiting');
               })"""
        )

    def figures(self, within=None):
        """Each visible figure's title, subtitle, text, trace names, and traces and marks drawn."""
        return (
            (within or self.page)
            .locator(".wb-figure:not([data-state=blank]):visible")
            .evaluate_all(
                """(frames, marks) => frames.map(frame => ({
                 state: frame.dataset.state,
                 title: frame.querySelector('.wb-title').textContent,
                 subtitle: frame.querySelector('.wb-subtitle').textContent,
                 text: [...frame.querySelectorAll('svg text')].map(text => text.textContent),
                 names: (frame.querySelector('.wb-plot').data ?? []).map(trace => trace.name),
                 traces: frame.querySelectorAll('.cartesianlayer .trace, .hm').length,
                 marks: frame.querySelectorAll(marks).length,
               }))""",
                MARKS,
            )
        )

    def widget(self, name):
        """The part made by `column(..., name=name)`, or anything else of class `wb-NAME`."""
        return self.page.locator(f".wb-{name}")

    @contextmanager
    def narrowed(self, width):
        usual = self.page.viewport_size
        self.page.set_viewport_size(usual | {"width": width})
        self.wait_until(f"{PANEL}.node.clientWidth <= {width}")
        try:
            yield
        finally:
            self.page.set_viewport_size(usual)

    def clipped(self, name):
        """The text of each visible `wb-NAME` that is wider than its room."""
        return self.page.locator(f".wb-{name}:visible").evaluate_all(
            """parts => parts.filter(part => [part, part.parentElement].some(
                 box => box.scrollWidth > box.clientWidth + 1)).map(part => part.textContent)"""
        )

    def click_mark(self, mark):
        """Clicks a bar or a point, which plotly covers with a layer of its own."""
        mark.scroll_into_view_if_needed()
        mark.hover(force=True)
        expect(self.page.locator(".hovertext").first).to_be_visible()
        mark.click(force=True)

    def set_theme(self, mode):
        light = str(mode == "light").lower()
        if self.page.evaluate("() => document.body.dataset.jpThemeLight") != light:
            self.command("apputils:change-theme", theme=f"JupyterLab {mode.title()}")
            self.wait_until(f"document.body.dataset.jpThemeLight === '{light}'")
            self.wait_until("!document.querySelector('#jupyterlab-splash')")
            self.settle()

    def screenshots(self, folder, name, modes=("light", "dark")):
        """Pictures of the whole notebook, a screen at a time."""
        folder.mkdir(parents=True, exist_ok=True)
        scroller = self.page.locator(".jp-Notebook .jp-WindowedPanel-outer")
        paths = []
        for mode in modes:
            self.set_theme(mode)
            screen, height = scroller.evaluate(
                """box => [box.clientHeight, [...box.querySelectorAll('.jp-Cell')].at(-1)
                     .getBoundingClientRect().bottom - box.getBoundingClientRect().top
                     + box.scrollTop]"""
            )
            for number, top in enumerate(range(0, int(height), screen - 60), 1):
                scroller.evaluate("(box, top) => { box.scrollTop = top }", top)
                self.page.wait_for_timeout(300)
                paths.append(folder / f"{name}-{mode}-{number}.png")
                self.page.screenshot(path=paths[-1], clip=scroller.bounding_box())
        self.set_theme("light")
        return paths


class Lab:
    def __init__(self, browser, folder, url, token):
        self._context = browser.new_context(viewport={"width": 1100, "height": 1500})
        self._context.set_default_timeout(PATIENCE_MS)
        self._url, self._token = url, token
        self._page = None
        self._startup = folder.parent / "ipython" / "profile_default" / "startup" / "tests.py"
        self._startup.parent.mkdir(parents=True)
        self.folder = folder

    def write(self, *cells):
        """Makes a notebook of these code cells, and returns its name."""
        name = f"cells_{secrets.token_hex(4)}"
        kernel = {"name": "python3", "display_name": "Python 3"}
        notebook = nbformat.v4.new_notebook(metadata={"kernelspec": kernel})
        notebook.cells = [nbformat.v4.new_code_cell(cell) for cell in cells]
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        return name

    @contextmanager
    def run(self, name, engines=True):
        """One of our notebooks after Run All. They share a page, since JupyterLab loads slowly."""
        if self._page is None:
            self._page = self._context.new_page()
            self._page.goto(f"{self._url}doc/workspaces/lessons?token={self._token}")
            self._page.wait_for_function("() => window.jupyterapp?.restored.then(() => true)")
        notebook = Notebook(self._page)
        self._startup.write_text("" if engines else HIDE_ENGINES)
        try:
            notebook.command("docmanager:open", path=f"{name}.ipynb")
            notebook.wait_until(f"{PANEL}?.context?.path === '{name}.ipynb'")
            notebook.get_ready()
            for edit in SMALLER.get(name, []):
                notebook.edit(*edit)
            notebook.run_all()
            yield notebook
            notebook.check()
        finally:
            self._startup.unlink()
            self._page.evaluate(f"() => {PANEL}?.dispose()")
            self._shut_down_kernels(name)

    @contextmanager
    def open(self, name):
        """A notebook in a page of its own, where no other has left a script."""
        notebook = Notebook(self._context.new_page())
        try:
            workspace = secrets.token_hex(4)
            address = f"{self._url}doc/workspaces/{workspace}/tree/{name}.ipynb"
            notebook.page.goto(f"{address}?token={self._token}")
            notebook.get_ready()
            yield notebook
        finally:
            notebook.page.close()
            self._shut_down_kernels(name)

    def fetch(self, path):
        return self._context.request.get(f"{self._url}{path}?token={self._token}").body()

    @contextmanager
    def offline(self):
        """A page that can open files and nothing else."""
        with self._context.new_page() as page:
            page.route(re.compile("^https?:"), lambda route: route.abort())
            yield page

    def _shut_down_kernels(self, name):
        headers = {"Authorization": f"token {self._token}"}
        sessions = f"{self._url}api/sessions"
        for session in self._context.request.get(sessions, headers=headers).json():
            if session["path"] == f"{name}.ipynb":
                self._context.request.delete(f"{sessions}/{session['id']}", headers=headers)


@contextmanager
def running_lab(home, quick=True):
    """Serves a copy of the notebooks from `home`, with none of the user's Jupyter settings."""
    folder = home / "notebooks"
    folder.mkdir()
    for notebook in ROOT.glob("notebooks/*.ipynb"):
        shutil.copy(notebook, folder)
    for plugin, values in SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex(16)
    environment = os.environ | {
        "WORKBENCH_QUICK": str(int(quick)),
        # A Chrome for each kernel is slow. test_routes.py has one.
        "WORKBENCH_STILLS": str(int(not quick)),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
    }
    command = [
        *lab_command(folder, ["--no-browser", "--allow-root", "--ip=127.0.0.1"]),
        "--port=0",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]
    expect.set_options(timeout=60_000)
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=find_chromium(), args=CHROMIUM_FLAGS, timeout=PATIENCE_MS
            )
            yield Lab(browser, folder, address_of(server, home / "server.log"), token)
    finally:
        server.terminate()
        server.wait()


def address_of(server, log):
    """Waits for a connection too, since the server logs its address before it listens."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"http://127\.0\.0\.1:([1-9]\d*)/", log.read_text()):
            with suppress(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", int(found[1]))).close()
                return found[0]
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
