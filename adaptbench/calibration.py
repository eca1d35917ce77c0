"""The constants that were learned on one card. Other architectures use them too, and are told so."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Profile:
    card: str = "NVIDIA H100 80GB HBM3"
    arch: str = "sm_90"

    # With a cold cache, one launch in this many costs about 1 µs more.
    slow_launch_period: int = 4
    # The timer walks a call through those places in this many samples, which are then taken together.
    launch_cycle: int = 8
    # Event times fall in clusters up to about this far apart, however fine their clock is.
    cluster_step_secs: float = 0.25e-6
    # How much slower an empty kernel's pace can become once a process has done other work.
    empty_slowdown_secs: float = 0.3e-6

    # What an empty kernel of the user's may take beyond ours: little, unless its code must come from memory.
    no_work_hot_secs: float = 0.13e-6
    no_work_cold_secs: float = 0.25e-6
    # Samples of one kernel differ by this much for no reason of its own.
    jitter_secs: float = 0.5e-6
    # A clock under this share of the boost clock is throttled.
    throttled_below: float = 0.98

    # The standard deviation between processes, assumed where no rounds measured it: a fixed part, and a
    # share of the time. Uncorrected events have more, since their own cost differs by process.
    spread_secs: float = 0.07e-6
    spread_share: float = 0.002
    uncorrected_spread_secs: float = 0.1e-6
    uncorrected_spread_share: float = 0.0025
    # The gap between two kernels is longer or shorter for a whole process, so a call's gaps add up.
    gap_spread_secs: float = 0.1e-6
    # With a cold cache, where its buffers lie adds up to this much to a short call, in about one process in
    # ten. That is too rare for a standard deviation and too large to ignore.
    placement_secs: float = 0.7e-6
    placement_below_secs: float = 10e-6
    # Two copies of a longer kernel, each with inputs of its own, differ by up to this share.
    placement_share: float = 0.05


PROFILE = Profile()


def is_calibrated(arch: str) -> bool:
    return arch == PROFILE.arch


def as_record(arch: str) -> dict[str, Any]:
    """What a result file says of the constants behind a GPU's figures."""
    constants = asdict(PROFILE)
    learned_on = {key: constants.pop(key) for key in ("card", "arch")}
    return learned_on | {"calibrated": is_calibrated(arch), "constants": constants}
