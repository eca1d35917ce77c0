"""When a call's other costs change the story that its GPU time tells.

The margins are generous. Loop time is taken with a hot cache and wanders by about a tenth, and any small
kernel takes several microseconds longer to launch than to run.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from adaptbench.record.result import ResultView
from adaptbench.units import format_bytes, format_ratio, format_time

Cost = Literal["loop_secs", "host_secs", "writeback_secs", "peak_memory_bytes", "first_call_secs"]
COSTS: dict[Cost, str] = {
    "loop_secs": "in a loop",
    "host_secs": "host",
    "writeback_secs": "write-back",
    "peak_memory_bytes": "peak memory",
    "first_call_secs": "first call",
}

# Each is a factor and a difference, and both must be reached.
_Margin = tuple[float, float]
_HOST_BOUND: _Margin = (1.5, 20e-6)
_LARGE_WRITEBACK: _Margin = (1.2, 1e-6)
_WINS: _Margin = (1.05, 0.1e-6)
_WINS_IN_A_LOOP: _Margin = (1.25, 5e-6)
_FAR_AHEAD_IN_A_LOOP: _Margin = (1.5, 10e-6)
_UNLIKE_RATIOS: _Margin = (1.5, 0.0)
_UNLIKE: dict[Cost, _Margin] = {"peak_memory_bytes": (1.5, 8 << 20), "first_call_secs": (3.0, 1.0)}


def notable(result: ResultView) -> list[Cost]:
    """The costs that are large beside the result's own time."""
    found: list[Cost] = []
    if _is_host_bound(result):
        found.append("host_secs" if result.loop_seconds is None else "loop_secs")
    if _exceeds(_with_writeback(result), result.seconds, _LARGE_WRITEBACK):
        found.append("writeback_secs")
    return found


def remarks(base: ResultView, other: ResultView) -> dict[Cost, str]:
    """What the ratio of two times hides, said of `other`: '8.10× faster in a loop (35.00 µs against ...)'."""
    return dict(_remarks(base, other)) if base.device == other.device else {}


def loop_rival(best: Mapping[str, Any], rivals: Sequence[Mapping[str, Any]]) -> int | None:
    """The place of the rival that is fastest in a plain loop, if it clearly beats `best` there."""
    if not rivals or (best["loop_secs"] or best["host_secs"]) is None:
        return None
    secs, place = min((_loop_secs(rival), place) for place, rival in enumerate(rivals))
    return place if _exceeds(_loop_secs(best), secs, _WINS_IN_A_LOOP) else None


def _loop_secs(record: Mapping[str, Any]) -> float:
    """Where no loop was timed, one goes at the pace of the slower of the GPU and the host."""
    return float(record["loop_secs"] or max(record["time_secs"]["median"], record["host_secs"] or 0.0))


def average_words(result: ResultView) -> str:
    """What its time is the average of, if its calls are uneven."""
    if not (uneven := result.record["uneven"]):
        return ""
    percent = uneven["heavy_percent"]
    share = f"one in {100 / percent:.3g}" if 0 < percent <= 50 else f"{percent:.0f}%"
    return (
        f"the average of uneven calls: {'' if uneven['periodic'] else 'about '}{share} took "
        f"{format_time(uneven['heavy_secs'])}, and the others {format_time(uneven['light_secs'])}"
    )


def format_cost(cost: Cost, value: float) -> str:
    return format_bytes(value) if cost == "peak_memory_bytes" else format_time(value)


def _remarks(base: ResultView, other: ResultView) -> Iterator[tuple[Cost, str]]:
    lead = _order(other.seconds, base.seconds, _WINS)
    if base.loop_seconds and other.loop_seconds:
        loops = other.loop_seconds, base.loop_seconds
        reversed_ = lead * _order(*loops, _WINS_IN_A_LOOP) < 0
        # The ratio in a loop over the ratio of the times, multiplied out.
        shift = _order(loops[0] * base.seconds, loops[1] * other.seconds, _UNLIKE_RATIOS)
        # A lead that shrinks to the cost of one launch is the lot of every small kernel.
        grown = shift * _order(*loops, _FAR_AHEAD_IN_A_LOOP) > 0
        if reversed_ or grown or (shift and (_is_host_bound(base) or _is_host_bound(other))):
            yield "loop_secs", _against("in a loop", *loops, alike_below=_WINS_IN_A_LOOP[0])
    if base.writeback_seconds is not None and other.writeback_seconds is not None:
        totals = _with_writeback(other), _with_writeback(base)
        if min(totals) > 0 and lead * _order(*totals, _WINS) < 0:
            yield "writeback_secs", _against("with write-back", *totals)
    for cost, margin in _UNLIKE.items():
        ours, theirs = other.record[cost], base.record[cost]
        if ours is not None and theirs is not None and _order(ours, theirs, margin):
            yield cost, f"{COSTS[cost]} {format_cost(cost, ours)} against {format_cost(cost, theirs)}"


def _is_host_bound(result: ResultView) -> bool:
    secs = result.host_seconds if result.loop_seconds is None else result.loop_seconds
    return result.device == "gpu" and _exceeds(secs or 0.0, _with_writeback(result), _HOST_BOUND)


def _with_writeback(result: ResultView) -> float:
    return result.seconds + (result.writeback_seconds or 0.0)


def _exceeds(a: float, b: float, margin: _Margin) -> bool:
    return a > b * margin[0] and a - b >= margin[1]


def _order(a: float, b: float, margin: _Margin) -> int:
    """1 if `a` is clearly the greater, -1 if `b` is, and otherwise 0."""
    return _exceeds(a, b, margin) - _exceeds(b, a, margin)


def _against(how: str, secs: float, base_secs: float, alike_below: float = 1.0) -> str:
    factor = max(secs, base_secs) / min(secs, base_secs)
    change = f"{format_ratio(factor)} {'slower' if secs > base_secs else 'faster'}"
    times = f"{format_time(secs)} against {format_time(base_secs)}"
    return f"{'about as fast' if factor < alike_below else change} {how} ({times})"


def narrower_words(result: ResultView, rivals: Iterable[ResultView]) -> str:
    """Of an output that is narrower than the reference's, where not all of its rivals' are like it."""
    dtype = result.record.get("output_dtype")
    is_unlike = any(rival.record.get("output_dtype") != dtype for rival in rivals)
    return f"returns {dtype}, which is narrower than the reference's" if dtype and is_unlike else ""
