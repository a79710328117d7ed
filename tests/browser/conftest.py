"""Real TensorBoard on loopback, and a real browser that can reach nothing else."""

import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.samples import DEMO, REPOSITORY

BUNDLE = REPOSITORY / "plugin/profboard/web/static/index.js"
AXE = REPOSITORY / "frontend/node_modules/axe-core/axe.min.js"
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")
TIMEOUT_S = 60
# Under TensorBoard's header this leaves 1280 × 736, the size of a notebook cell.
WINDOW = {"width": 1280, "height": 800}

expect.set_options(timeout=TIMEOUT_S * 1000 / 4)

SETTLED = """async () => {
    const settled = () => document.querySelector("main") && !document.querySelector("[aria-busy=true]");
    for (let frames = 0; frames < 3; frames++) {
        if (!settled()) return false;
        await new Promise(requestAnimationFrame);
    }
    return settled();
}"""

TABLE_ROWS = """table => {
    const titles = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
    return [...table.querySelectorAll(":scope > tbody > .table-row")].map(row =>
        Object.fromEntries([...row.cells].map((cell, i) => [titles[i], cell.textContent])));
}"""


@contextlib.contextmanager
def running_tensorboard(folder, flags):
    assert BUNDLE.exists(), "The page is not built: run `npm run build` in frontend/."
    log = folder / "tensorboard.log"
    command = [sys.executable, "-m", "tensorboard.main", "--host=127.0.0.1", "--port=0", "--load_fast=false"]
    environment = {"PROFBOARD_CACHE": str(folder / "cache"), "TMPDIR": str(folder)}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, *map(str, flags)], stdout=output, stderr=output, env=os.environ | environment
        )
    try:
        deadline = time.monotonic() + TIMEOUT_S
        while not (address := re.search(r"at (http://127\.0\.0\.1:\S+) ", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield address[1]
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def tensorboard(tmp_path_factory):
    """The URL of a TensorBoard on demo_logs, shared by all tests."""
    flags = ["--logdir", DEMO]
    with running_tensorboard(tmp_path_factory.mktemp("tensorboard"), flags) as url:
        yield url


@pytest.fixture
def start_tensorboard(tmp_path_factory):
    """`start_tensorboard("--logdir", path, ...)` gives the URL of a TensorBoard for this test alone."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags: servers.enter_context(
            running_tensorboard(tmp_path_factory.mktemp("tensorboard"), flags)
        )


def launch_chromium(playwright):
    # The shell is Chromium without its own windows, which cost time even when they are not shown.
    executable = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    # No host but loopback resolves. Without a Chromium on PATH, Playwright uses its own.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    # Emulating a GPU costs more time than drawing without one.
    no_gpu = ["--disable-gpu", "--disable-software-rasterizer"]
    return playwright.chromium.launch(executable_path=executable, args=offline + no_gpu)


# Playwright keeps an event loop running in this thread, which must not outlive the browser tests.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        yield chromium
        chromium.close()


class Tab:
    """The Profiler tab. `window` is TensorBoard's page, and `page` the tab's frame in it."""

    def __init__(self, window, url):
        self.window = window
        self.url = url
        self.page = None
        self.errors = []
        self._allowed = []
        self._emptied_from = None
        window.set_default_timeout(TIMEOUT_S * 1000 / 2)
        window.on("console", self._on_console)
        window.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        window.on("request", self._on_request)

    def _on_console(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} ({message.location.get('url')})")

    def _on_request(self, request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            self.errors.append(f"Request beyond loopback: {request.url}")

    def allow_error(self, pattern):
        """Expect console errors that match, such as "status of 422" for a broken file."""
        self._allowed.append(pattern)

    def unexpected_errors(self):
        return [error for error in self.errors if not any(re.search(p, error) for p in self._allowed)]

    def open(self, view="overview", **state):
        """Go to a view with this URL state, and return the frame once it has loaded."""
        self.window.goto(f"{self.url}#profiler&{urlencode({'view': view, **state}, quote_via=quote)}")
        if address := self._emptied_from:
            self._emptied_from = None
            self.page.goto(address)
        self._find_frame()
        self.page.wait_for_selector(f"[data-view={view}]", state="attached")
        return self.settle()

    def reset(self):
        """Unload the tab but not TensorBoard's own page, which takes seconds to start."""
        if not self.window.url.startswith(f"{self.url}#"):
            self._emptied_from = None
        elif not self._emptied_from:
            self._emptied_from = self.page.url
            self.page.goto("about:blank")
        self.window.unroute_all(behavior="ignoreErrors")
        self.window.evaluate("document.body.classList.remove('dark-mode')")
        self.window.set_viewport_size(WINDOW)
        self.window.mouse.move(0, 0)
        self.errors.clear()
        self._allowed.clear()

    def reload(self):
        self.window.reload()
        self._find_frame()
        return self.settle()

    def _find_frame(self):
        element = self.window.wait_for_selector("iframe[src*='name=profiler']")
        self.page = element.content_frame()
        self.page.wait_for_selector("main")

    def settle(self):
        """Wait until nothing is loading."""
        while True:
            self.page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
            if self.page.evaluate(SETTLED):
                return self.page

    @property
    def state(self):
        """The keys and values in TensorBoard's URL."""
        return dict(parse_qsl(self.window.evaluate("location.hash")))

    def pick(self, picker, value):
        """Choose in a picker such as "Run", "Worker", "Span" or "Step", by the value that the URL gets."""
        self.page.get_by_role("combobox", name=picker, exact=True).click()
        self.page.get_by_role("listbox").locator(
            f"[data-value={json.dumps(value, ensure_ascii=False)}]"
        ).click()
        return self.settle()

    def rows(self, table):
        """The drawn rows of the table with this label, as {column title: text}."""
        return self.page.get_by_role("table", name=table, exact=True).evaluate(TABLE_ROWS)

    def export(self, table):
        """The name and the rows of the CSV file of the table with this label."""
        with self.window.expect_download() as download:
            self.page.get_by_role("button", name=f"Export CSV of {table.lower()}", exact=True).click()
        lines = download.value.path().read_text(encoding="utf-8").splitlines()
        return download.value.suggested_filename, list(csv.DictReader(lines))

    def search(self, table, text):
        """The rows that a search in this table leaves."""
        self.page.get_by_role("searchbox", name=f"Search {table.lower()}", exact=True).fill(text)
        self.settle()
        return self.rows(table)

    def back(self):
        self.window.evaluate("new Promise(done => { onpopstate = () => done(); history.back() })")
        return self.settle()

    def tile(self, label):
        """The value in the tile with this label."""
        term = self.page.locator("dt").get_by_text(label, exact=True)
        return self.page.locator(".tile", has=term).locator(".tile-value").inner_text()

    def api(self, route, **params):
        """A route's JSON, once the profile has loaded."""
        deadline = time.monotonic() + TIMEOUT_S
        url = f"{self.url}data/plugin/profiler/{route}?{urlencode(params)}"
        while (response := self.window.request.get(url)).status == 202:
            assert time.monotonic() < deadline, response.text()
        assert response.ok, response.text()
        return response.json()

    def set_theme(self, theme):
        self.window.evaluate("dark => document.body.classList.toggle('dark-mode', dark)", theme == "dark")
        self.page.wait_for_selector(f"html[data-theme={theme}]", state="attached")
        self.settle()

    def accessibility_faults(self):
        """Axe's serious and critical findings for the frame as it is now."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text(encoding="utf-8") + ";null")
        faults = self.page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
        return [
            f"{fault['id']}: {node['html']} {node['failureSummary']}"
            for fault in faults
            if fault["impact"] in ("serious", "critical")
            for node in fault["nodes"]
        ]

    def screenshots(self, name, whole=False):
        """Save NAME-dark.png and NAME-light.png in $PROFBOARD_SCREENSHOTS, if that is set.

        With `whole`, the window grows to hold all of the page.
        """
        if not (folder := os.environ.get("PROFBOARD_SCREENSHOTS")):
            return
        size = self.window.viewport_size
        # Tables grow with the window, so it takes a few rounds.
        for _ in range(3 if whole else 0):
            hidden = self.page.locator("main").evaluate("main => main.scrollHeight - main.clientHeight")
            self.window.set_viewport_size({**size, "height": self.window.viewport_size["height"] + hidden})
            self.settle()
        for theme in ("dark", "light"):
            self.set_theme(theme)
            self.window.screenshot(path=Path(folder, f"{name}-{theme}.png"))
        self.window.set_viewport_size(size)


@pytest.fixture
def new_tab(browser):
    """`new_tab(url)` gives a Tab on that TensorBoard. A console error in it fails the test."""
    tabs = []

    def create(url, **size):
        context = browser.new_context(viewport=WINDOW | size, locale="en-US")
        tabs.append(Tab(context.new_page(), url))
        return tabs[-1]

    yield create
    errors = [error for tab in tabs for error in tab.unexpected_errors()]
    for tab in tabs:
        tab.window.context.close()
    assert errors == []


@contextlib.contextmanager
def tab_in_own_window(browser, url):
    with browser.new_context(viewport=WINDOW, locale="en-US") as context:
        yield Tab(context.new_page(), url)


@contextlib.contextmanager
def lent(tab):
    """For one test, which a console error fails."""
    yield tab
    errors = tab.unexpected_errors()
    tab.reset()
    assert errors == []


@pytest.fixture(scope="package")
def kept_tab(tensorboard, browser):
    with tab_in_own_window(browser, tensorboard) as tab:
        yield tab


@pytest.fixture
def tab(kept_tab):
    """The Profiler tab on demo_logs. A console error in it fails the test."""
    with lent(kept_tab):
        yield kept_tab


@pytest.fixture(scope="package")
def spare_tab(browser, tmp_path_factory):
    """A tab, and the logdir of its TensorBoard, which exists only during a test."""
    folder = tmp_path_factory.mktemp("tensorboard")
    with (
        running_tensorboard(folder, ["--logdir", folder / "logs"]) as url,
        tab_in_own_window(browser, url) as tab,
    ):
        yield tab, folder / "logs"


@pytest.fixture
def tab_on(spare_tab):
    """`tab_on(folder)` gives the Profiler tab on a copy of that logdir. It saves starting a TensorBoard."""
    tab, logdir = spare_tab

    def wait_until(has_runs):
        deadline = time.monotonic() + TIMEOUT_S
        while bool((listing := tab.api("runs"))["runs"]) != has_runs:
            assert time.monotonic() < deadline, listing
            time.sleep(0.1)

    def show(folder):
        # Renamed, so that no scan finds only a part of it.
        shutil.copytree(folder, logdir.with_name("copy")).rename(logdir)
        wait_until(has_runs=True)
        return tab

    wait_until(has_runs=False)
    try:
        with lent(tab):
            yield show
    finally:
        shutil.rmtree(logdir, ignore_errors=True)
