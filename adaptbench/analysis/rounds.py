"""The error of a figure that is the median of several rounds, some of which shared a process."""

import math
from collections.abc import Sequence
from statistics import fmean

from adaptbench.analysis.student import MEDIAN_FACTOR

Error = tuple[float, float]  # a standard error, and its degrees of freedom


def median_error(by_process: Sequence[Sequence[float]]) -> Error:
    """Rounds of one process share whatever is fixed for it, so that part rests on the processes alone."""
    rounds, processes = sum(map(len, by_process)), len(by_process)
    means = [fmean(values) for values in by_process]
    mean = fmean(means, weights=[len(values) for values in by_process])
    within = between = 0.0
    if rounds > processes:
        squares = sum(
            (value - own) ** 2 for values, own in zip(by_process, means, strict=True) for value in values
        )
        within = squares / (rounds - processes)
    if processes > 1:
        squares = sum(len(values) * (own - mean) ** 2 for values, own in zip(by_process, means, strict=True))
        between = squares / (processes - 1) - within
    if between < 0:  # The processes differ less than their own rounds do, so all tell of one spread.
        return median_error([[value] for values in by_process for value in values])
    # The factor holds for many values. The median of a few is nearer their mean, above all of an even number.
    scale = MEDIAN_FACTOR / math.sqrt(rounds + (0.5 if rounds % 2 else 1.15))
    error, dof = combine(
        (scale * math.sqrt(within), rounds - processes), (scale * math.sqrt(between), processes - 1)
    )
    return error, min(dof, rounds - 1) if error else math.inf


def combine(*parts: Error) -> Error:
    """Independent errors as one, by Welch and Satterthwaite."""
    total = math.hypot(*(error for error, _ in parts))
    inverse = sum((error / total) ** 4 / dof for error, dof in parts if error)
    return total, 1 / inverse if inverse else math.inf
