import shutil
from contextlib import ExitStack

import pytest

from adaptbench.reports.html.page import render

BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# This channel drives an ordinary Firefox, where the default needs Playwright's own build.
OPTIONS = {"chromium": {"args": NO_GPU + QUIET}, "firefox": {"channel": "moz-firefox"}}


class _Tabs:
    """One tab of each browser serves all these tests: starting one and compiling Plotly take seconds."""

    def __init__(self):
        self._open, self._playwright, self._ending = {}, None, ExitStack()

    def of(self, name):
        if name not in self._open:
            executable = next(filter(None, map(shutil.which, BROWSERS[name])), None)
            if executable is None:
                pytest.skip(f"no {name} on PATH")
            api = pytest.importorskip("playwright.sync_api")
            self._playwright = self._playwright or self._ending.enter_context(api.sync_playwright())
            browser = self._playwright[name].launch(executable_path=executable, **OPTIONS[name])
            self._ending.callback(browser.close)
            self._open[name] = browser.new_page(offline=True)
        return self._open[name]

    def close(self):
        self._open, self._playwright = {}, None
        self._ending.close()


_TABS = _Tabs()


def pytest_generate_tests(metafunc):
    """What our own scripts write is the same in any browser, and Firefox takes twice as long."""
    if "tab" in metafunc.fixturenames:
        names = BROWSERS if metafunc.definition.get_closest_marker("every_browser") else ["chromium"]
        each = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
        metafunc.parametrize("tab", each, indirect=True)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """Playwright keeps an event loop running, so it is stopped before other folders' tests start."""
    if nextitem is None or nextitem.path.parent != item.path.parent:
        _TABS.close()


@pytest.fixture
def tab(request):
    return _TABS.of(request.param)


@pytest.fixture
def open_report(tab, tmp_path_factory):
    """Opens a report in place of the last. The test fails if the page logs an error or asks for anything."""
    faults, browser = [], tab.context.browser
    file = tmp_path_factory.getbasetemp() / "report.html"  # At one path, Plotly stays compiled.
    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "console": lambda message: message.type == "error" and faults.append(message.text),
        "request": lambda request: request.url.split("#")[0] not in own and faults.append(request.url),
    }
    own = file.as_uri(), "about:blank"

    def open_report(*runs, width=1280, address="", **options):
        labelled = [(f"run{i}.json", run) for i, run in enumerate(runs)]
        file.write_bytes(render(labelled))
        ending.close()
        page = ending.enter_context(browser.new_page(offline=True, **options)) if options else tab
        page.goto("about:blank")  # or a new address of the same file would not load it again
        page.set_viewport_size({"width": width, "height": 900})
        page.mouse.move(0, 0)
        for event, listener in listeners.items():
            page.on(event, listener)
            ending.callback(page.remove_listener, event, listener)
        page.goto(file.as_uri() + address)
        return page

    with ExitStack() as ending:
        yield open_report
    assert faults == []
