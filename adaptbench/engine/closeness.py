"""Whether an array is close enough to the one that it should be."""

import math
import sys
from functools import cached_property
from typing import Any

import numpy as np

from adaptbench.frameworks.arrays import Array


class Mismatch(Exception):
    """An output is not the reference's. The message says how."""


class Expected:
    """One array of a reference's answer. An element passes within `atol + rtol * abs(expected)`."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def error_of(self, actual: Array, name: str, rtol: float | None, atol: float | None) -> float:
        """The largest absolute difference, or a Mismatch."""
        wanted, spoiled = self.array, actual.writable
        if actual.shape != wanted.shape:
            raise Mismatch(f"{name} has the shape {actual.shape}, and the reference's has {wanted.shape}")
        with np.errstate(all="ignore"):
            rtol, atol = self._tolerances(actual, rtol, atol)
            if actual.place != wanted.place:
                actual, wanted = actual.on_host(), wanted.on_host()
            xp, dtype = actual.xp, _common_dtype(actual, wanted, exact=not (rtol or atol))
            largest, wrong, first = 0.0, 0, ""
            start = 0
            for got, want in zip(actual.chunks(dtype), wanted.chunks(dtype), strict=True):
                differs = got != want  # Equal infinities do not, and NaN always does.
                errors = xp.where(differs, abs(got - want), 0)
                bad = differs
                if rtol or atol:
                    bad = ~xp.isfinite(errors) | (errors > atol + rtol * abs(want))
                if count := int(bad.sum()):
                    at = int((bad * 1).argmax())
                    pair = [x if isinstance(x, int) else x.item() for x in (got[at], want[at])]
                    first = first or _describe(start + at, actual.shape, spoiled, *pair)
                worst = float(min(errors.max(), sys.float_info.max) if dtype == "object" else errors.max())
                largest = worst if math.isnan(worst) else max(largest, worst)
                wrong, start = wrong + count, start + len(got)
        if wrong:
            many = f" in {wrong:,} of {start:,} elements, first" if actual.shape else ""
            size = "" if math.isnan(largest) else f". The largest error is {largest:.3g}"
            limits = f", with rtol={rtol:.2g} and atol={atol:.2g}" if size and (rtol or atol) else ""
            raise Mismatch(f"{name} differs from the reference{many}{first}{size}{limits}")
        return largest

    def _tolerances(self, actual: Array, rtol: float | None, atol: float | None) -> tuple[float, float]:
        """About half the digits of the coarser dtype must be right. Whole numbers must be equal."""
        eps, least = (0.0, 0.0) if self.array.is_whole else max(actual.precision, self.array.precision)
        rtol = math.sqrt(eps) / 3 if rtol is None else rtol
        if atol is None and rtol and eps:
            # An element that cancels to near zero keeps the rounding errors of the terms in its sum, which
            # are about as large as its neighbours. Below the least step, only the largest element counts.
            mean, high, highest = self._magnitudes
            atol = rtol * (mean + 3 * math.sqrt(eps) * high) + min(least, rtol * highest)
        return rtol, atol or 0.0

    @cached_property
    def _magnitudes(self) -> tuple[float, float, float]:
        """The mean and the largest of the ordinary elements, and the largest finite one.

        Zeros are not ordinary, and nor is the largest value, which may be a mask's -1e9.
        """
        xp, dtype = self.array.xp, "complex128" if "complex" in self.array.dtype else "float64"

        def below(limit: float) -> tuple[float, float]:
            total, count, high = 0.0, 0, 0.0
            for chunk in map(abs, self.array.chunks(dtype)):
                kept = xp.where(chunk < limit, chunk, 0)
                total, count = total + float(kept.sum()), count + int((kept > 0).sum())
                high = max(high, float(kept.max()))
            return min(total / max(count, 1), high), high  # The total may have overflowed.

        highest = below(math.inf)[1]
        return *below(highest), highest


def _common_dtype(first: Array, second: Array, *, exact: bool) -> str:
    names = first.dtype + second.dtype
    if "complex" in names:
        return "complex128"
    if first.is_whole and second.is_whole and exact:
        return "object" if "object" in names else "int64"
    return "float64" if "64" in names or first.is_whole or second.is_whole else "float32"


def _describe(position: int, shape: tuple[int, ...], spoiled: bool, got: Any, want: Any) -> str:
    where = f" at {[int(index) for index in np.unravel_index(position, shape)]}" if shape else ""
    shown = [f"{value:.7g}" if isinstance(value, float | complex) else str(value) for value in (got, want)]
    why = ""
    if want != want:
        why = ", and NaN never passes"
    elif spoiled and (got != got or (isinstance(want, int) and got == want ^ 1)):
        why = " (so it may be unwritten: an output is spoiled before the call, and before reset=)"
    return f"{where}: {shown[0]} where the reference has {shown[1]}{why}"
