"""With a cold cache, the events around several kernels add about 1 µs to a quarter or a half of the samples.

Either the stop event comes late, or a kernel does, as it never does without the events. The lone empty kernel
of the correction meets neither.
"""

from collections.abc import Callable
from dataclasses import dataclass

from adaptbench.calibration import PROFILE


@dataclass(frozen=True)
class Lateness:
    secs: float = 0.0
    share: float = 0.0  # of the samples

    @classmethod
    def measure(cls, time_empties: Callable[..., list[float]], kernels: int) -> "Lateness":
        """From a chain of empty kernels, which ends at the same place in the launch cycle as the call."""
        period = PROFILE.slow_launch_period
        span = kernels if kernels < period else period + kernels % period
        times = sorted(time_empties(PROFILE.launch_cycle, span=span))
        secs = times[-2] - times[2]  # One outlier changes nothing.
        if secs < PROFILE.jitter_secs:
            return cls()
        return cls(secs, 1 / 2 if times[len(times) // 2] > times[2] + secs / 2 else 1 / period)

    def taken_off(self, times: list[float]) -> list[float]:
        """Off that share of the slowest, but only those that stand out by enough to have been late."""
        order = sorted(range(len(times)), key=times.__getitem__)
        least_secs = times[order[len(times) // 4]] + self.secs / 2
        slowest = order[len(times) - int(self.share * len(times)) :]
        late = {index for index in slowest if times[index] > least_secs}
        return [secs - self.secs * (index in late) for index, secs in enumerate(times)]
