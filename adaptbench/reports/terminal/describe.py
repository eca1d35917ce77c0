"""A result's figures and method in words, for the table, the prompt and notebooks alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from adaptbench.analysis.estimate import reach
from adaptbench.analysis.speedups import speedup_ci95, withheld
from adaptbench.record.costs import average_words
from adaptbench.record.likeness import cure
from adaptbench.record.result import ResultView
from adaptbench.record.rows import lookup
from adaptbench.record.run import RunView
from adaptbench.text import around, counted, shortened, some
from adaptbench.units import format_energy, format_percent, format_rate, format_ratio, format_time

RATES = {"bytes_per_second": "B", "flops_per_second": "FLOP", "items_per_second": "item"}

_MOST_AVERAGES = 5  # A sweep of uneven calls should not bury the table.
_TIMERS = {"events": "CUDA events", "graph": "graph replays", "cupti": "CUPTI"}
_CACHES = {
    "read": "cold cache (read sweep)",
    "write": "cold cache (written)",
    "hot": "hot cache",
    "rotate": "rotating buffers",
}
_REGIMES = {"burst": "burst", "sustained": "sustained", "free": "free clock"}


def method(result: ResultView, gpu_name: str | None = None) -> str:
    """Where and how it was measured, as far as the record says."""
    used = result.record["method"]
    if result.device == "cpu":
        code = "Host code's backward pass" if used["backward"] else "Host code"
        return f"{code}, timed by the CPU's clock: these are not GPU times"
    parts = [
        _TIMERS.get(used["timer"]),
        "uncorrected" if used["timer"] == "events" and used["corrected"] is False else None,
        _CACHES.get(used["cache"]),
        _REGIMES.get(used["regime"] or ""),
        "gate off" if used["timer"] == "events" and used["gated"] is False else None,
        "all streams" if used["all_streams"] else None,
        "backward pass" if used["backward"] else None,
    ]
    gpu = lookup(result.record, "gpu", "name") or gpu_name or "GPU not recorded"
    return f"{gpu}: {', '.join(filter(None, parts)) or 'method not recorded'}"


def interval(result: ResultView) -> str:
    """The farther end of the 95% interval, as a share of the time."""
    return plus_minus(result.seconds, result.ci95, format_time)


def speedup_interval(run: RunView, result: ResultView) -> str:
    return plus_minus(run.speedup(result) or 0.0, speedup_ci95(run, result), format_ratio)


def plus_minus(value: float, ci95: tuple[float, float] | None, format: Callable[[float], str]) -> str:
    if ci95 is None:
        return ""
    if (far := reach(value, ci95)) >= value:
        return f"±{format(far)}"
    return f"±{format_percent(max(100 * far / value, 0.01) if far else 0.0)}"


def rounds(result: ResultView) -> str:
    """'from 8 rounds in 4 processes', for a figure that was pooled."""
    if not (repeats := result.record["repeats"]):
        return ""
    count, processes = sum(map(len, repeats["round_medians_secs"])), repeats["processes"]
    where = "1 process" if processes == 1 else f"{processes:,} processes"
    return f"from {counted(count, 'round')} in {where}"


def conditions(run: RunView) -> list[str]:
    """What bears on many of a run's figures without being a warning, and so is said once."""
    said = []
    if any(result.record["calibrated"] is False for result in run):
        said.append(
            "This GPU is uncalibrated: its times are measured, but the timer's margins were learned on "
            "another architecture. See adaptbench doctor."
        )
    if assumed := sum(bool(result.record["time_secs"]["process_spread"]) for result in run):
        which = "Each interval" if assumed == len(run) else f"For {counted(assumed, 'result')}, the interval"
        said.append(f"{which} assumes a spread between processes, since too few ran to measure it.")
    held = [mhz for result in run if (mhz := lookup(result.record, "telemetry", "held_clock_mhz"))]
    if held and not run.context["clock_lock"]:
        clocks = " to ".join(dict.fromkeys(f"{mhz:.0f}" for mhz in (min(held), max(held))))
        said.append(f"Something outside this run held the GPU's clock at {clocks} MHz.")
    said += [f"The time of {r.name} is {words}." for r in run if (words := average_words(r))][:_MOST_AVERAGES]
    uneven = [result.name for result in run if result.record["uneven"]]
    if (more := len(uneven) - _MOST_AVERAGES) > 0:
        said.append(shortened(f"So are the times of {more:,} more, whose statistic is the mean.", uneven))
    return said + no_speedups(withheld(run))


def no_speedups(reasons: Mapping[str, str]) -> list[str]:
    """A sentence for each of the reasons, which are by name."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return [
        around("No speed-up for ", some(alike), f": not comparable with the baseline ({why}). {cure(why)}")
        for why, alike in names.items()
    ]


def noise(result: ResultView) -> str:
    """Only where it is more than the interval. Less would suggest a precision that the figure lacks."""
    if result.noise_percent is None:
        return ""
    noise_secs = result.noise_percent / 100 * result.seconds
    is_within = result.ci95 and noise_secs < reach(result.seconds, result.ci95)
    return "" if is_within else format_percent(result.noise_percent)


def rate(result: ResultView, key: str) -> str:
    per_second = getattr(result, key)
    return "" if per_second is None else format_rate(per_second, RATES[key])


def main_rate(result: ResultView) -> str:
    """The throughput of the limit that binds; failing that FLOPs, bytes or items."""
    first = "bytes" if lookup(result.record, "ceiling", "bound") == "memory" else "flops"
    return next(filter(None, (rate(result, key) for key in (f"{first}_per_second", *RATES))), "")


def share(result: ResultView) -> str:
    """'87% mem', for a column."""
    ceiling = result.record["ceiling"]
    if not ceiling:
        return ""
    theoretical = lookup(ceiling, ceiling["bound"], "source") == "theoretical"
    limit = "mem" if ceiling["bound"] == "memory" else "alu"
    return f"{format_percent(ceiling['percent'])}{'*' if theoretical else ''} {limit}"


def limit(result: ResultView) -> str:
    """'3.01 TB/s, measured': the ceiling that binds."""
    bound = lookup(result.record, "ceiling", "bound")
    ceiling = lookup(result.record, "ceiling", bound)
    if not ceiling:
        return ""
    dtype = result.record["flops_dtype"] if bound == "compute" else None
    figure = format_rate(ceiling["per_second"], "B" if bound == "memory" else "FLOP")
    return f"{figure}{f' {dtype}' if dtype else ''}, {ceiling['source']}"


def ceilings(results: Iterable[ResultView]) -> Iterator[str]:
    """The key to the ceiling column."""
    bounded = [(lookup(r.record, "ceiling", "bound"), r) for r in results if limit(r)]
    for bound, short in (("memory", "mem"), ("compute", "alu")):
        own = [result for kind, result in bounded if kind == bound]
        if texts := sorted({text + "*" * text.endswith("theoretical") for text in map(limit, own)}):
            counts = ", counting the write-back" * any(map(_counts_writeback, own))
            yield f"{short}: bound by {bound}, as a share of {'; '.join(texts)}{counts}"


def _counts_writeback(result: ResultView) -> bool:
    """Whether that is why its share is not its bandwidth over the limit. An older file's leaves it out."""
    memory = lookup(result.record, "ceiling", "memory")
    if not (memory and result.writeback_seconds and result.bytes_per_second):
        return False
    return not math.isclose(memory["percent"] * memory["per_second"], 100 * result.bytes_per_second)


def energy(result: ResultView) -> str:
    used = result.record["energy"]
    if not used:
        return ""
    return (
        f"{format_energy(used['joules_per_call'])} a call, "
        f"{format_energy(used['joules_per_call_above_idle'])} above idle; "
        f"{used['power_watts']:.0f} W, idle {used['idle_power_watts']:.0f} W"
    )
