"""What could make a figure mislead. Each message has the numbers seen, the likely cause and what to do."""

import math
from collections.abc import Iterator

import numpy as np

from adaptbench.analysis import samples as stats
from adaptbench.analysis.tolerance import passing
from adaptbench.calibration import PROFILE
from adaptbench.engine.conditioner import GpuConditioner, was_interrupted
from adaptbench.engine.estimate import TimingSummary, steady_median
from adaptbench.engine.executor import Executor
from adaptbench.engine.regime import BOARD_LIMITS, SLOWDOWNS
from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_time

# The least shares of the median that count as drift and as two modes. A host's clock and neighbours, and
# a GPU's power controller, move healthy timings by more than a rested GPU does.
_LEAST_CHANGE = {"gpu": (0.03, 0.05), "sustained": (0.05, 0.15), "host": (0.15, 0.3)}
_THROTTLED_SHARE = 0.1


def diagnose(executor: Executor, figure: TimingSummary) -> list[ResultWarning]:
    found = [*executor.timer.warnings, *executor.warnings]
    idle: list[ResultWarning] = []
    if conditioner := executor.conditioner:
        idle += _no_work(executor, figure)
        found += conditioner.thermal.warnings
        found += _throttled(executor, conditioner)
        found += _shared_gpu(executor, conditioner, figure)
        found += _no_monitoring(conditioner)
    # Averages of calls that are heavy at random scatter by more than those tests allow for.
    shape = [] if idle or (figure.cycle and not figure.cycle.periodic) else list(_shape(executor, figure))
    return [*found, *idle, *shape, *_noise_timeout(executor)]


def _no_work(executor: Executor, figure: TimingSummary) -> Iterator[ResultWarning]:
    kept = executor.batches
    if figure.cycle or figure.raw_median > 2 * max(max(batch.empties) for batch in kept):
        return
    call, empty = (
        steady_median(np.concatenate(times) * kept[-1].span, executor.timer.resolution_secs) / kept[-1].span
        for times in ([batch.samples for batch in kept], [batch.empties for batch in kept])
    )
    swept = executor.timer.method.cache in ("read", "write")
    if call <= empty + (PROFILE.no_work_cold_secs if swept else PROFILE.no_work_hot_secs):
        yield ResultWarning(
            "no_work",
            f"A call took {format_time(figure.median)}, no more than an empty kernel's "
            f"{format_time(max(empty - figure.subtracted, 0))}. It launched nothing, returned a cached "
            "result, or the compiler removed work whose result is unused. Make the kernel store its result, "
            "and pass reference=.",
        )


def _throttled(executor: Executor, conditioner: GpuConditioner) -> Iterator[ResultWarning]:
    conditions = executor.conditions
    count = conditioner.throttled_batches(conditions)
    readings = [*(c.reading for c in conditions), executor.last_reading]
    reasons = {reason for reading in readings for reason in reading.throttle_reasons or ()}
    if count < _THROTTLED_SHARE * len(conditions):
        return
    if reasons & SLOWDOWNS:
        advice = "Check the card's cooling and power supply."
    elif executor.settings.regime == "sustained":
        return  # the power cap is what this regime is there to measure
    elif reasons & BOARD_LIMITS and "sw_power_cap" not in reasons:
        advice = "The board's own limits hold it down. For steady figures, lock a lower clock."
    else:
        advice = (
            "The power cap is the likely cause. For the figure under steady load, use --regime sustained."
        )
    lowest = min(c.clock_mhz for c in conditions if c.clock_mhz is not None)
    why = f" ({', '.join(sorted(reasons))})" if reasons else ""
    yield ResultWarning(
        "throttled",
        f"The clock fell from {conditioner.card.learned.best_mhz:.0f} MHz to as low as {lowest:.0f} MHz in "
        f"{count} of {len(conditions)} batches{why}, after {conditioner.boost.retaken} retakes. {advice}",
    )


def _shared_gpu(
    executor: Executor, conditioner: GpuConditioner, figure: TimingSummary
) -> Iterator[ResultWarning]:
    others = conditioner.others
    if not conditioner.contended and not (others and not figure.cycle and was_interrupted(executor.batches)):
        return
    ids = sorted(pid for pid in others or () if pid)
    who = f"Process {', '.join(map(str, ids))}" if ids else "Another process"
    slowest = max(max(batch.samples) for batch in executor.batches)
    yield ResultWarning(
        "shared_gpu",
        f"{who} also used the GPU; the slowest launch took {format_time(slowest)}. Its turns on the GPU can "
        "count as this kernel's time. Stop it or choose another GPU with --devices, and run again.",
    )


def _no_monitoring(conditioner: GpuConditioner) -> Iterator[ResultWarning]:
    if cause := conditioner.card.unmonitored:
        yield ResultWarning(
            "no_monitoring",
            f"There are no sensor readings ({cause}), as is usual under MIG, WSL and some containers. "
            "Timing went on, but no band was held and temperature and power are null. "
            "Run `adaptbench doctor` to see what is missing.",
        )


def _shape(executor: Executor, figure: TimingSummary) -> Iterator[ResultWarning]:
    s = executor.settings
    on_gpu = executor.conditioner is not None
    drift_share, modes_share = _LEAST_CHANGE[
        "host" if not on_gpu else "sustained" if s.regime == "sustained" else "gpu"
    ]
    # Whatever the timer does to an empty kernel is not the callable's doing.
    empties = np.concatenate([batch.empties for batch in executor.batches]) if on_gpu else np.zeros(1)
    low, high = stats.quantiles(empties, [0.05, 0.95])
    floor = max(2 * (high - low), figure.tick, PROFILE.jitter_secs * on_gpu)
    if drift := stats.find_drift(figure.block_medians, max(drift_share * figure.median, floor)):
        cause = "the clock or temperature moved" if on_gpu else "the machine's load changed"
        yield ResultWarning(
            "drift",
            f"Timings moved from {format_time(drift[0])} to {format_time(drift[1])} during the measurement. "
            f"Either the callable's state changes from call to call, which reset= can undo, or {cause}, "
            "which a longer --warmup-secs lets settle.",
        )
    if modes := stats.find_modes(figure.samples, max(modes_share * figure.median, 3 * floor)):
        yield ResultWarning(
            "multimodal",
            f"Timings split in two: {1 - modes[2]:.0%} near {format_time(modes[0])} and {modes[2]:.0%} near "
            f"{format_time(modes[1])}, so the median describes only one kind. The callable probably takes "
            "two paths. Make every call alike with reset=, or measure each path by itself.",
        )


def _noise_timeout(executor: Executor) -> Iterator[ResultWarning]:
    if not executor.rule.timed_out:
        return
    s, noise, batches = executor.settings, executor.noise_percent, len(executor.batches)
    secs = executor.measuring_secs
    if noise is None or batches < s.batch_window_size:
        so_far = "" if noise is None else f", with noise at {noise:.2g}%"
        needed = math.ceil(1.2 * secs / batches * s.batch_window_size)
        tolerance = ""
        if noise is not None and noise >= s.noise_tolerance_percent:
            tolerance = f" and --noise-tolerance-percent {passing(noise):g}"
        message = (
            f"Only {batches} of the window's {s.batch_window_size} batches fitted into {secs:.3g} s{so_far}. "
            f"The batches are too slow for this limit. Use --noise-timeout-secs {needed}{tolerance}, or a "
            "smaller --batch-window-size."
        )
    else:
        message = (
            f"Noise stayed at {noise:.3g}% for {secs:.3g} s (tolerance {s.noise_tolerance_percent:g}%). "
            "Either the work varies from call to call or the machine is busy. Quieten it and run again, or "
            f"accept this level with --noise-tolerance-percent {passing(noise):g}."
        )
    yield ResultWarning("noise_timeout", message)
