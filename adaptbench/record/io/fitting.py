"""Keeps a run that we write within the limits of our reader, at the cost of no figure.

White space goes first. Then every entry's samples and long texts are held to one cap, which is halved until
the file fits.
"""

import random
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from adaptbench.errors import UsageError
from adaptbench.record.io import decode, parse

_TEXTS = ("error", "traceback", "reason")
# What may stay for each sample that may, so that each part takes about as much room as the samples do.
_SAMPLES_PER_BATCH = 8
_CHARACTERS_PER_SAMPLE = 16
_FEWEST_SAMPLES = 16  # Fewer would show no distribution.
_FEWEST_CHARACTERS = 400  # An error's first and last lines always stay.
_GAP = " [...] "
_FRAME_SHARE = 0.01  # of each limit, left for the summary and for what stands between entries


class Size(NamedTuple):
    """Of JSON text, counted as the reader counts it."""

    length: int
    values: int
    containers: int


def size_of(text: bytes) -> Size:
    return Size(len(text), text.count(b","), text.count(b"[") + text.count(b"{"))


class Footprint(NamedTuple):
    """Of one entry."""

    size: Size  # on one line
    indent_bytes: int
    fixed: Size  # the part that no cap changes
    bulk: int  # the least cap that leaves it as it is


def footprint_of(entry: Mapping[str, Any], text: bytes, indented_length: int, figures: bytes) -> Footprint:
    """`text` is the entry on one line, and `figures` is what must stay of it."""
    return Footprint(size_of(text), indented_length - len(text), size_of(figures), _bulk_of(entry))


def fits(sizes: Iterable[Sequence[float]]) -> bool:
    limits = decode.MAX_BYTES, parse.MAX_VALUES, parse.MAX_CONTAINERS
    totals = map(sum, zip(*sizes, strict=True))
    return all(total <= limit * (1 - _FRAME_SHARE) for total, limit in zip(totals, limits, strict=False))


def fit_as_they_are(context: Size, entries: Sequence[Footprint]) -> bool:
    indents = Size(sum(entry.indent_bytes for entry in entries), 0, 0)
    return fits([context, indents, *(entry.size for entry in entries)])


def cap_for(context: Size, entries: Sequence[Footprint]) -> int:
    """A cap under which they should fit on one line. It is an estimate, since thinning them all is slow."""

    def size_under(cap: int, entry: Footprint) -> Sequence[float]:
        share = cap / entry.bulk if entry.bulk > cap else 1
        return [fixed + (whole - fixed) * share for whole, fixed in zip(entry.size, entry.fixed, strict=True)]

    cap = largest = max((entry.bulk for entry in entries), default=0)
    while not fits([context, *(size_under(cap, entry) for entry in entries)]):
        if not largest:
            raise UsageError(
                "The run is too large for one file that could be opened again, even without its samples. "
                "Keep it in parts, as with --shard, or measure it with --no-trace-kernels."
            )
        if not cap:
            break
        cap = cap // 2 if cap // 2 >= _FEWEST_SAMPLES else 0
    return cap


def _bulk_of(entry: Mapping[str, Any]) -> int:
    longest = max(len(entry.get(key) or "") for key in _TEXTS)
    return max(
        len(entry.get("raw_samples_secs", ())),
        len(entry["timeline"]["time_secs"]) * _SAMPLES_PER_BATCH if entry.get("timeline") else 0,
        _listed_launches(entry),
        -(-longest // _CHARACTERS_PER_SAMPLE) if longest > _FEWEST_CHARACTERS else 0,
    )


def what_was_done(cap: int | None) -> str:
    cut = ""
    if cap is not None:
        samples = f"at most {cap:,} raw samples" if cap else "no raw samples"
        cut = f", with {samples} for each result, and timelines and long errors cut to match"
    return f"To stay small enough to open, the run is written on one line{cut}. Every figure is kept."


def thinned(entry: Any, cap: int) -> Any:
    """A copy whose bulk is at most `cap`."""
    entry = dict(entry)
    most = max(cap * _CHARACTERS_PER_SAMPLE, _FEWEST_CHARACTERS)
    for key in _TEXTS:
        if len(text := entry.get(key) or "") > most:
            half = (most - len(_GAP)) // 2
            entry[key] = text[:half] + _GAP + text[-half:]
    if _listed_launches(entry) > cap:
        del entry["batches"]  # It stands for every batch, so a part of it would mislead.
    if "raw_samples_secs" in entry:
        samples = entry["raw_samples_secs"]
        places = _even_selection(len(samples), cap)
        entry["raw_samples_secs"] = [samples[place] for place in places]
        entry["timeline"] = _latest(entry["timeline"], cap // _SAMPLES_PER_BATCH, places, len(samples))
    return entry


def _listed_launches(entry: Mapping[str, Any]) -> int:
    return sum(len(batch["iterations_ms"]) + _SAMPLES_PER_BATCH for batch in entry.get("batches", ()))


@lru_cache(maxsize=256)
def _even_selection(count: int, most: int) -> list[int]:
    """One place at random in each of equal stretches. A fixed step would hide the rhythm of uneven calls."""
    if count <= most:
        return list(range(count))
    chance = random.Random(count)
    return [chance.randrange(at * count // most, (at + 1) * count // most) for at in range(most)]


def _latest(timeline: Mapping[str, Any], most: int, places: list[int], count: int) -> dict[str, Any]:
    """Its last batches, each with the number of its samples that are at `places`, out of `count`."""
    first = max(len(timeline["time_secs"]) - most, 0)
    latest = {key: value[first:] if isinstance(value, list) else value for key, value in timeline.items()}
    ends = accumulate(latest["samples"], initial=count - sum(latest["samples"]))
    kept = [after - before for before, after in pairwise(bisect_left(places, end) for end in ends)]
    return latest | {"samples": kept, "window": min(timeline["window"], len(kept))}
