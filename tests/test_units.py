import random

import pytest

from adaptbench.units import format_duration, format_percent, format_rate, format_ratio, format_time


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (format_time(0), "0 s"),
        (format_time(2.5e-10), "0.2500 ns"),
        (format_time(1.4723e-6), "1.472 µs"),
        (format_time(999.96e-6), "1.000 ms"),
        (format_time(12345.6), "12350 s"),
        (format_rate(2.914e12, "B"), "2.91 TB/s"),
        (format_rate(999.6e9, "FLOP"), "1.00 TFLOP/s"),
        (format_rate(0.5, "item"), "0.500 item/s"),
        (format_percent(0.001), "<0.01%"),
        (format_percent(0.996), "1.0%"),
        (format_percent(87.4), "87%"),
        (format_ratio(0.8561), "0.856×"),
        (format_duration(59.7), "1 min 00 s"),
        (format_duration(7800), "2 h 10 min"),
    ],
)
def test_figures(text, expected):
    assert text == expected


def test_a_time_reads_back_to_four_digits():
    rng = random.Random(0)
    for _ in range(2000):
        secs = 10 ** rng.uniform(-9, 3)
        number, unit = format_time(secs).split()
        assert 1 <= float(number) <= 1000
        assert float(number) * {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}[unit] == pytest.approx(
            secs, rel=5e-4
        )
