"""A chart's axes: their ranges, whether they are logarithmic, and their ticks."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

# The ratios of largest to least from which an axis may be logarithmic, as on the page.
_WIDE_SWEEP, _WIDE_FIGURES = 4, 20
_MOST_STEPS = 7  # between the grid's lines; more would crowd their labels
_MARGIN = 0.03  # of an axis, so that no marker sits on its end
_LARGEST = 1e100  # Beyond any real figure, and far from where ticks would overflow.
_SHORTENED_FROM = 10_000  # Four digits read better whole.


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    is_log: bool
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        """Its place from 0 to 1. What lies outside is put at the end."""
        place = math.log if self.is_log else lambda value: value / 2  # Halves cannot overflow a difference.
        low, high = place(self.low), place(self.high)
        return (place(min(max(value, self.low), self.high)) - low) / (high - low) if high > low else 0.5

    def inset(self, value: float) -> float:
        return _MARGIN + (1 - 2 * _MARGIN) * self.share(value)


def swept(values: Iterable[float]) -> Scale:
    """With a tick at each value. Logarithmic if the middle one is nearer the ends' geometric mean."""
    ordered = sorted(set(map(float, values)))
    low, middle, high = ordered[0], ordered[(len(ordered) - 1) // 2], ordered[-1]
    is_log = 0 < low <= high / _WIDE_SWEEP and abs(middle - low**0.5 * high**0.5) < abs(
        middle - low / 2 - high / 2
    )
    return Scale(low, high, is_log, [(value, _short(value)) for value in ordered])


def measured(values: Sequence[float], format: Callable[[float], str], *, may_be_log: bool) -> Scale:
    """Between round figures. A linear one starts at zero, so that noise does not look like a trend."""
    low, high = (min(end, _LARGEST) if end > 1 / _LARGEST else 0.0 for end in (min(values), max(values)))
    is_log = may_be_log and 0 < low <= high / _WIDE_FIGURES
    if is_log:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        stride = math.ceil((last - first) / _MOST_STEPS)
        steps = (1, 2, 5) if 3 * math.log10(high / low) <= _MOST_STEPS else (1,)
        ticks = [float(f"{step}e{power}") for power in range(first, last + stride, stride) for step in steps]
        ticks = ticks[sum(tick <= low for tick in ticks) - 1 : sum(tick < high for tick in ticks) + 1]
    elif high > 0:
        power = math.floor(math.log10(high)) - 1
        step = next(size for n in (2, 5, 10, 20) if (size := float(f"{n}e{power}")) * _MOST_STEPS >= high)
        ticks = [step * count for count in range(math.ceil(high / step) + 1)]
    else:
        ticks = [0.0]
    labels = [re.sub(r"\.0+ |(\.\d*[1-9])0+ ", r"\1 ", format(tick)) if tick else "0" for tick in ticks]
    return Scale(ticks[0], ticks[-1], is_log, list(zip(ticks, labels, strict=True)))


def _short(value: float) -> str:
    """'4096', '64Ki', '2M'."""
    if _SHORTENED_FROM <= abs(value) < 1000**5:
        base, ending = (1024, "i") if value % 1000 else (1000, "")
        for power, prefix in ((4, "T"), (3, "G"), (2, "M"), (1, "K" if ending else "k")):
            if value % base**power == 0:
                return f"{value / base**power:.0f}{prefix}{ending}"
        return f"{value:.15g}"
    return f"{value:.7g}"
