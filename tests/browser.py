"""A real server and a real browser, for the tests and the benchmarks."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect, sync_playwright

from histotopo.files import write_json
from histotopo.jobs.requests import compilation_job

PATIENCE = int(os.environ.get("HISTOTOPO_TEST_SECONDS", "300")) * 1000
BUSY = (
    '[data-test-script-state="running"], [data-test-script-state="rerunRequested"], [data-stale="true"], '
    '[data-testid^="stSkeleton"]'
)
QUIET = """async ([busy, patience]) => {
    for (let quiet = 0, end = Date.now() + patience; quiet < 5; ) {
        if (Date.now() > end) return false;
        await new Promise((done) => setTimeout(done, 50));
        quiet = document.querySelector(busy) ? 0 : quiet + 1;
    }
    return true;
}"""
expect.set_options(timeout=PATIENCE)


def chromium_path():
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return os.environ.get("HISTOTOPO_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def launch():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    log: Path
    home: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def link(self, role):
        return re.search(rf"{role} link: (\S+)", self.log.read_text())[1]


@contextlib.contextmanager
def serve(home, *arguments, command=None, env=None, compiles=False):
    """`command` replaces `histotopo serve`; `{port}` in it is filled in. Unless it `compiles`, a server takes
    UMAP for compiled, which saves a process for each."""
    if not compiles:
        with mock.patch.dict(os.environ, HISTOTOPO_HOME=str(home)):
            job = compilation_job()
        job.files.folder.mkdir(exist_ok=True)
        write_json(job.files.request, job.request)
        write_json(job.files.outcome, {"state": "done"})
    port = free_port()
    command = command or [sys.executable, "-m", "histotopo", "serve", "--no-browser", "--port", "{port}"]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        process = subprocess.Popen(
            [str(part).replace("{port}", str(port)) for part in (*command, *arguments)],
            cwd=folder,
            env={**os.environ, "HISTOTOPO_HOME": str(home), **(env or {})},
            stdout=log,
            stderr=log,
        )
        server = Server(port, process, Path(log.name), home)
        try:
            wait_until(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None, server.log.read_text()
            yield server
        finally:
            process.terminate()
            process.wait(30)
            if "Traceback" in (logged := server.log.read_text()):
                print(logged)


def _new_page(chromium):
    page = chromium.new_page(
        viewport={"width": 1366, "height": 768}, reduced_motion="reduce", ignore_https_errors=True
    )
    page.set_default_timeout(PATIENCE)
    return page


class Tab:
    """One visitor's page. Every action waits for the page to settle, and fails on an exception in it."""

    def __init__(self, chromium, url, dark=False, wait=True):
        # A page that has been used already has Streamlit's scripts compiled, which is half of a visit's time.
        self.spares = vars(chromium).setdefault("spares", [])
        self.page = self.spares.pop() if self.spares else _new_page(chromium)
        self.context = self.page.context
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        # Streamlit fetches an element's code when it first shows one, which can be after the script's end.
        self.requests, self.loading = [], set()
        self.listeners = {
            "request": self._requested,
            "requestfinished": lambda request: self.loading.discard(request),
            "requestfailed": lambda request: self.loading.discard(request),
        }
        for event, listener in self.listeners.items():
            self.page.on(event, listener)
        (self.open if wait else self.page.goto)(url)

    def _requested(self, request):
        self.requests.append(request.url)
        if request.resource_type == "script":
            self.loading.add(request)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for event, listener in self.listeners.items():
            self.page.remove_listener(event, listener)
        self.page.evaluate("location.replace(URL.createObjectURL(new Blob([], { type: 'text/html' })))")
        self.page.wait_for_url(re.compile("^blob:"))
        self.context.clear_cookies()
        self.context.set_extra_http_headers({})
        self.spares.append(self.page)

    def open(self, url):
        self.loading.clear()
        self.page.goto(url)
        self.page.locator("h1, [data-testid=stException]").first.wait_for()
        self.settle()

    def settle(self):
        deadline = time.monotonic() + PATIENCE / 1000
        while not self.page.evaluate(QUIET, [BUSY, PATIENCE]) or self.loading:
            assert time.monotonic() < deadline, "the page stays busy"
        assert not self.page.get_by_test_id("stException").count()

    def go(self, title):
        self.page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
        self.settle()

    def click(self, name, role="button", nth=0):
        self.page.get_by_role(role, name=name).filter(visible=True).nth(nth).click()
        self.settle()

    def press(self, text):
        self.page.get_by_text(text, exact=True).filter(visible=True).last.click()
        self.settle()

    def type(self, label, text):
        box = self.page.get_by_role("textbox", name=label, exact=True).last
        box.fill(str(text))
        box.press("Enter")
        self.settle()

    def fill(self, label, text, role="textbox"):
        """Type, and neither press Enter nor wait."""
        self.page.get_by_role(role, name=label, exact=True).last.fill(str(text))

    def travel(self, steps):
        """Back or Forward."""
        self.page.go_back() if steps < 0 else self.page.go_forward()
        self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label).last.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        if self.page.get_by_role("listbox").count():  # one that takes several stays open
            self.page.get_by_role("combobox", name=label).last.blur()
        self.settle()

    def nudge(self, label, key="ArrowLeft"):
        self.page.get_by_role("slider", name=label).first.press(key)
        self.page.wait_for_timeout(300)
        self.settle()

    def upload(self, *paths, nth=-1):
        self.page.locator("input[type=file]").nth(nth).set_input_files(list(paths))
        self.page.wait_for_timeout(500)
        self.settle()

    def point(self, x, y, nth=0):
        """Where a chart's data point is on the screen."""
        self.chart(nth).scroll_into_view_if_needed()
        script = """(chart, [x, y]) => {
            const {xaxis, yaxis} = chart._fullLayout, box = chart.getBoundingClientRect();
            return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
        }"""
        return self.chart(nth).evaluate(script, [x, y])

    def click_point(self, x, y, nth=0):
        self.page.mouse.move(*self.point(x, y, nth), steps=3)
        self.page.wait_for_timeout(250)
        self.page.mouse.down()
        self.page.mouse.up()
        self.page.wait_for_timeout(500)
        self.settle()

    def drag(self, *points, release=True):
        first, *rest = (self.point(*each) for each in points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for each in rest:
            self.page.mouse.move(*each, steps=3)
        if release:
            self.page.mouse.up()
            self.page.wait_for_timeout(500)
            self.settle()

    @property
    def parameters(self):
        return dict(parse_qsl(urlsplit(self.page.url).query))

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name).filter(visible=True).first.click()
        return Path(started.value.path()).read_bytes()

    def sees(self, text):
        wanted = self.page.get_by_text(text).or_(self.page.get_by_test_id("stException"))
        expect(wanted.filter(visible=True).first).to_be_visible()
        self.settle()

    @property
    def text(self):
        return self.page.locator("body").inner_text().replace("\u2060", "")

    @property
    def tiles(self):
        return self.page.locator("figure.tile").evaluate_all("tiles => tiles.map(tile => tile.title)")

    def chart(self, nth=0):
        return self.page.locator(".js-plotly-plot").nth(nth)

    def traces(self, nth=0):
        """Each trace of a chart: its name and number of points."""
        self.chart(nth).locator(".main-svg").first.wait_for(state="attached")
        return self.chart(nth).evaluate("c => c._fullData.map(t => [t.name, t.x ? t.x.length : 0])")
