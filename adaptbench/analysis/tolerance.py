"""What to say of a result that did not meet its tolerance: what varies, and what would pass."""

import math

from adaptbench.analysis.spread import Spread
from adaptbench.settings import Settings
from adaptbench.text import counted
from adaptbench.units import format_percent, format_time

_ROOM = 1.1  # above what was seen, so that the next run passes too


def missed_tolerance(
    spread: Spread, margin_secs: float, device: str, settings: Settings, needed_secs: float | None
) -> str:
    """`needed_secs` is the time in which it would get there, if more time would help."""
    rounds, count = [secs for each in spread.by_process for secs in each], len(spread.by_process)
    percent = 100 * margin_secs / spread.secs if spread.secs else math.inf
    interval = format_percent(percent) if percent < 100 else format_time(margin_secs)
    where = "1 process" if count == 1 else f"{count:,} processes"
    cures = [f"accept it with --noise-tolerance-percent {passing(percent):g}"] if percent < math.inf else []
    if needed_secs is not None:
        secs = passing(max(needed_secs, 1.5 * settings.noise_timeout_secs))
        cures.append(f"allow for more rounds with --noise-timeout-secs {secs:g}")
    cure = ", or ".join(cures)
    return (
        f"The interval is ±{interval} after {counted(len(rounds), 'round')} in {where} (tolerance "
        f"{settings.noise_tolerance_percent:g}%). {_what_varies(spread, rounds, device, margin_secs)} "
        f"{cure[:1].upper()}{cure[1:]}{'.' * bool(cure)}"
    ).strip()


def passing(value: float) -> float:
    """A round setting with some room above `value`."""
    step = 10.0 ** min(math.floor(math.log10(value)), 0)
    return round(math.ceil(_ROOM * value / step) * step, 12)


def _what_varies(spread: Spread, rounds: list[float], device: str, margin_secs: float) -> str:
    seen = f"from {format_time(min(rounds))} to {format_time(max(rounds))}"
    if margin_secs > spread.measured_margin and spread.assumed > spread.measured[0]:
        return "Most of that is assumed of other processes, since there were too few to measure it."
    each = len(rounds) / len(spread.by_process)
    if spread.between**2 > spread.within**2 / each:
        return f"It varies with the process: its rounds read {seen}."
    if device == "gpu" and spread.within > 2 * spread.own:  # beyond what a round's own samples explain
        return f"It varies with the placement of its buffers: its rounds read {seen}."
    rounds_read = f": its rounds read {seen}" * (len(rounds) > 1)
    return f"It varies from moment to moment, as when the work changes or the machine is busy{rounds_read}."
