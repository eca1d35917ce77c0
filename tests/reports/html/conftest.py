import shutil
from contextlib import ExitStack

import pytest

from adaptbench.reports.html.page import render

BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# This channel drives an ordinary Firefox, where the default needs Playwright's own build.
OPTIONS = {"chromium": {"args": QUIET}, "firefox": {"channel": "moz-firefox"}}


# Playwright keeps an event loop running, so it is stopped before other modules' tests start.
@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    executable = next(filter(None, map(shutil.which, BROWSERS[request.param])), None)
    if executable is None:
        pytest.skip(f"no {request.param} on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright[request.param].launch(executable_path=executable, **OPTIONS[request.param])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    """Tests share it, and the report's path: the browser then keeps Plotly compiled, which saves seconds."""
    return browser.new_page(offline=True)


@pytest.fixture
def open_report(browser, tab, tmp_path_factory):
    """Opens a report in place of the last. The test fails if the page logs an error or asks for anything."""
    faults = []
    file = tmp_path_factory.getbasetemp() / "report.html"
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
