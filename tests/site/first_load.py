"""Times the first page: python -m tests.site.first_load DIR, after `workbench site -o DIR`."""

import functools
import http.server
import statistics
import sys
import threading

from playwright.sync_api import Browser, sync_playwright

from tests.notebooks.lab import find_chromium

LOADS = 5
NETWORK = {"offline": False, "latency": 40, "downloadThroughput": 20e6 / 8, "uploadThroughput": -1}
WHEN_USABLE = """globalThis.usable = new Promise((resolve) => new MutationObserver(() => {
  if (document.querySelector("#lanes .token")) resolve(performance.now());
}).observe(document, { childList: true, subtree: true }));"""
BYTES = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)"


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def load(browser: Browser, address: str) -> tuple[float, float, float]:
    """From an empty cache: seconds until the first figure runs, CPU seconds, and MB."""
    with browser.new_context() as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", NETWORK)
        tools.send("Performance.enable")
        page.add_init_script(WHEN_USABLE)
        page.goto(address)
        seconds = page.evaluate("usable") / 1e3
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return seconds, metrics["ThreadTime"], page.evaluate(BYTES) / 1e6


def main(folder: str) -> None:
    handler = functools.partial(Quiet, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            loads = [load(browser, f"http://127.0.0.1:{server.server_port}/") for _ in range(LOADS)]
    for name, values in zip(("s", "s of CPU", "MB"), zip(*loads, strict=True), strict=True):
        print(f"{statistics.median(values):.2f} {name} ({min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main(sys.argv[1])
