"""A run that fills the report, and ways to read the page."""

from tests.support import records
from tests.support.records import failure, run, skip, specialization

ADDRESS = "new URLSearchParams(location.hash.slice(1))"
MEMORY = {"per_second": 3e12, "source": "measured", "percent": 40.0}
COMPUTE = {"per_second": 6e13, "source": "theoretical", "percent": 10.0}
AGAINST_CEILING = {
    "bytes_read": 3000,
    "bytes_written": 1000,
    "flops": 8000,
    "flops_dtype": "float32",
    "ceiling": {"bound": "memory", "percent": 40.0, "memory": MEMORY, "compute": COMPUTE},
}
ENERGY = {
    "joules_per_call": 0.002,
    "joules_per_call_above_idle": 0.0015,
    "power_watts": 400.0,
    "idle_power_watts": 100.0,
    "window_secs": 2.0,
    "calls": 1000,
}


def drawn(page, selector):
    """The first chart under `selector`, scrolled to and drawn."""
    chart = page.locator(f"{selector} .chart").first
    chart.scroll_into_view_if_needed()
    chart.locator(".main-svg").first.wait_for()
    return chart


def traces(page, selector):
    return drawn(page, selector).evaluate("chart => chart.data")


def names(page):
    return page.locator("#results td.name button").evaluate_all("all => all.map(b => b.firstChild.data)")


def filter_by(page, text, shown=None):
    page.fill("#filter", text)
    page.wait_for_function(f"text => ({ADDRESS}.get('filter') ?? '') == text", arg=text)
    assert shown is None or page.inner_text("output") == shown


def address(page):
    return page.evaluate(f"Object.fromEntries({ADDRESS})")


def rows(page, selector):
    """The cells' text, row by row."""
    cells = (
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim().replaceAll('\\xa0', ' ')))"
    )
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)


def box(page, selector):
    return page.locator(selector).first.evaluate("node => node.getBoundingClientRect().toJSON()")


def on_screen(page, selector):
    """Whether all of it is in the window, and none of it under the toolbar."""
    found, size = box(page, selector), page.viewport_size
    across = found["left"] >= 0 and found["right"] <= size["width"]
    return across and box(page, ".toolbar")["bottom"] <= found["top"] and found["bottom"] <= size["height"]


def point_at(page, point):
    """Moves the mouse to a chart's point, and waits for its tooltip."""
    point.evaluate("node => node.scrollIntoView({block: 'center'})")
    place = point.bounding_box()
    x, y = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2
    page.mouse.move(0, 0)
    page.locator("#tooltip").wait_for(state="hidden")
    page.mouse.move(x, y)
    page.locator("#tooltip").wait_for()


def click_point(page, point):
    point_at(page, point)
    page.mouse.down()
    page.mouse.up()


def everything(name="gemm", axis="n", value="a", factor=1, **options):
    """A run that fills every section."""
    entries = [
        specialization(
            name,
            n * scale * 1e-6 * factor,
            axes={axis: n, "impl": impl},
            tags=[value],
            baseline=records.name_of(name, {axis: n, "impl": "cublas"}),
            energy=ENERGY,
            kernels=[{"name": f"kernel<{name}>", "launches_per_call": 1, "time_secs": 1e-6}],
            warnings=[{"code": "drift", "message": f"{name} moved"}] if n == 64 else [],
            **AGAINST_CEILING | {"flops_dtype": value},
        )
        for impl, scale in (("cublas", 2), (value, 1))
        for n in (64, 640, 128)
    ]
    problems = {"failures": [failure(name, name, traceback=name)], "skipped": [skip(f"{name}2", name)]}
    return run(*entries, **problems, **options)
