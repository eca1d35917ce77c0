"""The page writes each figure as the terminal does."""

import json
import random
from pathlib import Path

import pytest

from adaptbench import units
from adaptbench.reports import html
from tests.support.records import run, specialization
from tests.support.report import rows


def test_a_time_is_rounded_once(open_report):
    page = open_report(*(run(specialization(seconds=secs)) for secs in (113.04996e-6, 113.05005e-6)))
    assert rows(page, "#results")[0][1] == "113.1 µs"
    assert rows(page, "#comparison")[0][4:6] == ["113.0 µs", "113.1 µs"]


@pytest.mark.every_browser
def test_the_page_s_formats_agree_with_the_terminal_s(tab):
    rng = random.Random(0)

    def values(low, high):
        """Of any length, and with few digits, which are at or beside a half."""
        drawn = [10 ** rng.uniform(low, high) for _ in range(600)]
        return [0.0, *drawn, *(float(f"{value:.{digits}g}") for value in drawn for digits in (2, 3, 4, 5))]

    formats = {
        "time": (units.format_time, [999.96e-6, 1.0625, *values(-10, 3)]),
        "(n) => quantity(n, 'B/s')": (
            lambda n: units.format_rate(n, "B"),
            [1.125e12, 999.6e9, *values(0, 15)],
        ),
        "(n) => quantity(n, 'J')": (units.format_energy, values(-8, 2.9)),
        "times": (units.format_ratio, [1.125, 99.96, *values(-2, 4)[1:]]),
        "percent": (units.format_percent, [0.995, 9.95, 62.5, 0.125, *values(-3, 3)]),
        "byteSize": (units.format_bytes, [round(n) for n in values(0, 13)]),
    }
    tab.goto("about:blank")
    source = (Path(html.__file__).parent / "scripts" / "format.js").read_text("utf-8")
    for name, (format, numbers) in formats.items():
        script = f"text => {{ {source}; return JSON.stringify(JSON.parse(text).map(n => ({name})(n))); }}"
        written = json.loads(tab.evaluate(script, json.dumps(numbers)).replace("\xa0", " "))
        assert [(n, text) for n, text in zip(numbers, written, strict=True) if text != format(n)] == [], name
