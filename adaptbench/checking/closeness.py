"""Whether an array is close enough to the one that it should be."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaptbench.checking.arrays import Array, Band, Differences, Tolerance
from adaptbench.checking.dtypes import FLOAT32, HUGE_INT

# Values this many powers of two apart, with none between, are of two kinds: scores, say, and a mask's -1e9.
# Among values of one kind, chance leaves such a gap only above the smallest few.
_GAP, _FEWEST_BELOW_A_GAP = 3, 4
MOST_BANDS = 8  # as in kernels/check.cu
_LEAST_MASK = 32.0  # A smaller value would not hide a score from a softmax.
# Sums are taken in float32 at worst. A long one, or a tensor core's truncation, can drift by this much.
_SUMS_DRIFT = 6e-5
_LOWER_PRECISION_ERRORS = (2e-5, 1e-2)  # the relative errors of a float32 result that had 10 or 7 bits
# To cut one or both factors to 10 bits, as Triton's tl.dot does by default, makes a product so much smaller.
_TF32_GAINS = (-8e-4, -2.5e-4)
_STEADY = 0.8  # A bias that is this much of the whole error is worth naming.
LOWER_PRECISION = "is what TF32 or half precision would give"
_UNWRITTEN = " (so it may be unwritten, or a stored answer: outputs are spoiled before reset= and the call)"


class Given(NamedTuple):
    """The user's tolerances."""

    rtol: float | None = None
    atol: float | None = None


@dataclass(frozen=True)
class Distance:
    """How far one array is from the expected one."""

    found: Differences
    count: int
    tolerance: Tolerance
    most_bias: float

    @property
    def relative(self) -> float:
        """The root mean square of the errors, as a share of the values'."""
        if self.found.largest and not self.found.values_squared:
            return math.inf
        return math.sqrt(self._share(self.found.errors_squared))

    @property
    def gain(self) -> float:
        """The share by which all values are too large."""
        return self._share(self.found.errors_by_values)

    @property
    def offset(self) -> float:
        """What is added to all values, as a share of their size."""
        return self.found.errors / (math.sqrt(self.count * self.found.values_squared) or math.inf)

    @property
    def bias(self) -> float:
        return max(abs(self.gain), abs(self.offset))

    @property
    def is_biased(self) -> bool:
        """Rounding errors go both ways, so their mean shrinks with their number."""
        chance = self.tolerance.rtol / math.sqrt(self.found.values_squared or math.inf)
        return self.bias > self.most_bias + chance

    @property
    def is_of_noise(self) -> bool:
        """Whether the values are so small beside their terms that a share of them means nothing."""
        return self.found.values_squared < self.count * self.tolerance.rtol**2

    @property
    def passes(self) -> bool:
        return not self.found.wrong and not self.is_biased

    def _share(self, total: float) -> float:
        return total / (self.found.values_squared or math.inf)


class Expected:
    """One array of a reference's answer."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self._on_gpu: Array | None = array if array.on_gpu else None  # a copy, once an output has lain there

    def distance(self, actual: Array, given: Given, terms: float = 0.0) -> Distance:
        """`actual` has as many elements. `terms` is the size of what was summed to get the small values."""
        if actual.on_gpu and not self._on_gpu and self.array.dtype != HUGE_INT:
            self._on_gpu = self.array.moved(on_gpu=True)
        wanted = self.array
        eps, least = (0.0, 0.0) if wanted.dtype.is_whole else max(map(_precision, (actual, wanted)))
        rtol = math.sqrt(eps) / 3 if given.rtol is None else given.rtol  # about half the digits
        bands, typicals = [], self._typicals(eps)
        for limit, typical in typicals:
            typical = max(typical, terms)
            atol = rtol * typical + min(least, rtol * self._highest) if eps else 0.0
            bands.append(Band(limit, atol if given.atol is None else given.atol, typical))
        tolerance = Tolerance(rtol, tuple(bands))
        most_bias = math.inf
        if eps and given == Given():
            most_bias = max(eps, min(rtol / 2, _SUMS_DRIFT)) * max(terms / (typicals[0][1] or math.inf), 1)
        if HUGE_INT in (actual.dtype, wanted.dtype):
            actual, wanted = actual.moved(on_gpu=False), wanted.moved(on_gpu=False)
        elif self._on_gpu:
            actual, wanted = actual.moved(on_gpu=True), self._on_gpu
        return Distance(
            actual.place.differences(actual, wanted, tolerance), wanted.size, tolerance, most_bias
        )

    def mismatch(self, actual: Array, name: str, distance: Distance, original: Array | None) -> str:
        """`original` is what `actual` held before any call, if it is a buffer."""
        found, (rtol, bands) = distance.found, distance.tolerance
        steady, bias = "", max(distance.gain, distance.offset, key=abs)
        if distance.is_biased and (not found.wrong or abs(bias) > _STEADY * distance.relative):
            words = ("large", "small") if bias == distance.gain else ("high", "low")
            steady = f"too {words[bias < 0]} by a steady {float(f'{100 * abs(bias):.2g}'):g}%"
        if not found.wrong:
            return f"{name} is {steady}, which rounding cannot explain"
        got, want = (array.element(found.first_wrong).values().item() for array in (actual, self.array))
        text = f"{name} differs from the reference"
        if actual.shape:
            where = [int(index) for index in np.unravel_index(found.first_wrong, actual.shape)]
            what = "real and imaginary parts" if actual.is_complex else "elements"
            text += f" in {found.wrong:,} of {actual.size:,} {what}, first at {where}"
        text += f": {_shown(got)} where the reference has {_shown(want)}"
        if want != want:
            return f"{text}, and NaN never passes"
        if actual.writable and (got != got or (actual.dtype.is_whole and got == int(want) ^ 1)):
            text += _UNWRITTEN
        elif original and original.element(found.first_wrong).has_bits_of(actual.element(found.first_wrong)):
            text += " (as before the call, so it may be unwritten)"
        if got != got:
            return text
        atol = next((band.atol for band in bands if abs(want) < band.limit), bands[-1].atol)
        text += f". The largest error is {found.largest:.3g}"
        text += f", with rtol={rtol:.2g} and atol={atol:.2g}" if rtol or atol else ""
        low, high = _LOWER_PRECISION_ERRORS
        if steady:
            is_cut = actual.dtype == FLOAT32 and _TF32_GAINS[0] < bias < _TF32_GAINS[1]
            text += f". All in all it is {steady}" + f", which {LOWER_PRECISION}" * is_cut
        elif actual.dtype == FLOAT32 and low < distance.relative < high and found.largest_share < 10 * high:
            text += f". A relative error of {distance.relative:.1g} {LOWER_PRECISION}"
        return text

    @property
    def typical(self) -> float:
        """The mean size of its smallest kind of values."""
        return self._kinds[0][1] if self._kinds else 0.0

    @property
    def is_zero(self) -> bool:
        return not self._kinds

    @property
    def size_below_masks(self) -> float:
        """The size of the largest kind of values that cannot be a mask."""
        return max((mean for _, mean, high, _ in self._kinds if high <= _LEAST_MASK), default=0.0)

    def _typicals(self, eps: float) -> list[tuple[float, float]]:
        """Each band's limit, and the size of an element's neighbours in it.

        One that cancels to near zero keeps the rounding errors of the terms in its sum, which are about as
        large as they. The largest counts a little, since rows can differ in size.
        """
        return [
            (limit, min((mean + 3 * math.sqrt(eps) * high) * (1 - 1 / count), high))
            for limit, mean, high, count in self._kinds
        ] or [(math.inf, 0.0)]

    @property
    def _highest(self) -> float:
        return self._kinds[-1][2] if self._kinds else 0.0

    @cached_property
    def _kinds(self) -> list[tuple[float, float, float, int]]:
        """For each kind of values: its limit, mean, largest and count. The smallest kind comes first."""
        if self.array.dtype == HUGE_INT or not self.array.size:
            return []
        array = self._on_gpu or self.array
        counts = array.place.count_exponents(array)
        kinds: list[list[tuple[float, int]]] = []
        for exponent in np.flatnonzero(counts).tolist():
            size = math.ldexp(math.sqrt(2), exponent - 1023)  # the middle of the values with this exponent
            is_apart = bool(kinds) and size > 2**_GAP * kinds[-1][-1][0] and len(kinds) < MOST_BANDS
            if not kinds or (is_apart and sum(count for _, count in kinds[-1]) >= _FEWEST_BELOW_A_GAP):
                kinds.append([])
            kinds[-1].append((size, int(counts[exponent])))
        found = []
        for kind in kinds:
            count, high = sum(count for _, count in kind), kind[-1][0]
            mean = sum(size * (own / count) for size, own in kind)
            found.append((math.inf if kind is kinds[-1] else 2 * high, mean, high, count))
        return found


def same_values(first: Array, second: Array) -> bool:
    """Whether one could be a copy of the other, in any dtype or place."""
    is_readable = first.shape == second.shape and not (first.is_gone or second.is_gone)
    return is_readable and Expected(first).distance(second, Given()).passes


def _precision(array: Array) -> tuple[float, float]:
    """A Python float often comes from .item(), which hides the dtype."""
    dtype = FLOAT32 if array.is_python_float else array.dtype
    return dtype.eps, dtype.least


def _shown(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
