"""With a cold cache, the stop event after several kernels comes about 1 µs late at every fourth launch.

Kernels that stamp the time themselves show that they had ended by then, so it is the timer's cost. The lone
empty kernel of the correction never meets it.
"""

from collections.abc import Callable

from adaptbench.calibration import PROFILE


def lateness_secs(time_two_empties: Callable[[int], list[float]]) -> float:
    """By how much, on this card. Half the samples of two kernels are slow, so one outlier changes nothing."""
    times = sorted(time_two_empties(PROFILE.launch_cycle))
    return times[-2] - times[2]


def made_punctual(times: list[float], late_secs: float) -> list[float]:
    """Take it off the slowest quarter, but only off those that stand out by enough to have been late."""
    order = sorted(range(len(times)), key=times.__getitem__)
    quarter = len(times) // PROFILE.slow_launch_period
    least_secs = times[order[quarter]] + late_secs / 2
    late = {index for index in order[len(order) - quarter :] if times[index] > least_secs}
    return [secs - late_secs * (index in late) for index, secs in enumerate(times)]
