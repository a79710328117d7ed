"""Headless Chromium on the Profiler tab of a server."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from playwright.sync_api import Frame, Page, sync_playwright

from benchmarks.harness.server import Server


@dataclass(frozen=True)
class Tab:
    """`window` is TensorBoard's page, and `frame` the plugin's frame in it."""

    window: Page
    frame: Frame

    def go(self, **state: str | int) -> None:
        self.window.evaluate("hash => { location.hash = hash }", _fragment(state))

    def heap_bytes(self) -> int:
        """JavaScript's objects and typed arrays, TensorBoard's own and garbage included."""
        session = self.window.context.new_cdp_session(self.window)
        usage = session.send("Runtime.getHeapUsage")
        session.detach()
        return int(usage["usedSize"] + usage.get("backingStorageSize", 0))


def _fragment(state: dict[str, str | int]) -> str:
    return f"#profiler&{urlencode(state, quote_via=quote)}"


@contextmanager
def profiler_tab(server: Server, width: int, height: int) -> Iterator[Tab]:
    """The tab is open on a run that does not exist, so the server has opened no profile for it."""
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        executable = shutil.which("chromium") or shutil.which("chromium-browser")
        with playwright.chromium.launch(executable_path=executable, args=offline) as chromium:
            window = chromium.new_page(viewport={"width": width, "height": height})
            window.set_default_timeout(120_000)
            window.goto(server.url + _fragment({"run": "no such run"}))
            element = window.wait_for_selector("iframe[src*='name=profiler']")
            frame = element.content_frame() if element else None
            if frame is None:
                raise RuntimeError("the Profiler tab did not open")
            frame.wait_for_selector(".empty")
            yield Tab(window, frame)
