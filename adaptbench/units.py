"""Figures in the units that people read them in."""

import math
from collections.abc import Sequence

_Scale = Sequence[tuple[float, str]]

_SMALL: _Scale = ((1e-9, "n"), (1e-6, "µ"), (1e-3, "m"), (1.0, ""))
_LARGE: _Scale = ((1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T"), (1e15, "P"), (1e18, "E"))


def format_time(secs: float) -> str:
    """Four significant digits: '1.472 µs', '349.6 ms'."""
    return _scaled(secs, _SMALL, "s", 4)


def format_rate(per_second: float, unit: str) -> str:
    """Three digits and a decimal prefix: '2.91 TB/s' for the unit 'B', '1.20 Gitem/s' for 'item'."""
    return _scaled(per_second, _LARGE, unit.removesuffix("/s") + "/s", 3)


def format_bytes(count: float) -> str:
    """'512 B', '20 MiB', '1.094 GiB'."""
    power = next((power for power in (4, 3, 2, 1) if count >= 1024**power), 0)
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def format_energy(joules: float) -> str:
    return _scaled(joules, _SMALL, "J", 3)


def format_percent(percent: float) -> str:
    """'0.04%', '1.3%', '87%'."""
    if 0 < percent < 0.005:
        return "<0.01%"
    decimals = 2 if round(percent, 2) < 1 else 1 if round(percent, 1) < 10 else 0
    return f"{percent:.{decimals}f}%" if percent < 1e6 else f"{percent:.0e}%"


def format_ratio(ratio: float) -> str:
    return f"{_significant(ratio, 3)}×"


def format_duration(secs: float) -> str:
    """Wall time, roughly: '0.4 s', '12 s', '3 min 05 s', '2 h 10 min'."""
    if secs < 9.95:
        return f"{secs:.1f} s"
    minutes, seconds = divmod(round(secs), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"


def _scaled(value: float, scale: _Scale, unit: str, digits: int) -> str:
    if value == 0 or not math.isfinite(value):
        return f"{value:g} {unit}"
    # Round first, so that 999.96 µs becomes 1.000 ms.
    rounded = float(f"{value:.{digits}g}")
    factor, prefix = next((step for step in reversed(scale) if abs(rounded) >= step[0]), scale[0])
    return f"{_significant(rounded / factor, digits)} {prefix}{unit}"


def _significant(value: float, digits: int) -> str:
    if not 1e-4 <= abs(value) < 1e6:
        return f"{value:.{digits}g}"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    return f"{value:.{max(0, digits - 1 - exponent)}f}"


def format_percent_up(percent: float) -> str:
    """For what is ruled out, where rounding down would claim too much."""
    step = 0.01 if percent < 1 else 0.1 if percent < 10 else 1
    return format_percent(math.ceil(round(percent / step, 6)) * step)
