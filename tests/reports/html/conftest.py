import shutil

import pytest

from adaptbench.reports.html.page import render
from adaptbench.results.tuning import Tuning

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
        try:
            browser.new_page().close()
        except api.Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"this Playwright is too new for {executable}; .ci/run installs one that fits")
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the report of some runs. The test fails if the page logs an error or asks for anything."""
    faults, pages = [], []
    file = tmp_path / "report.html"

    def open_report(*runs, width=1280, address="", **options):
        labelled = [(f"run{i}.json", run) for i, run in enumerate(runs)]
        file.write_bytes(render(labelled, read_searches=Tuning.from_run))
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.split("#")[0] != file.as_uri() and faults.append(request.url),
        )
        page.goto(file.as_uri() + address)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []
