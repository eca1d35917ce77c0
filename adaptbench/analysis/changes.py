"""Why a time may have changed: what differs in two results' kernels and counters, in a few words."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from adaptbench.record.kernels import short_names, without_versions
from adaptbench.record.model import KernelRecord, ResultRecord
from adaptbench.text import counted, shortened
from adaptbench.units import format_bytes, format_time

Match = tuple[KernelRecord, KernelRecord]

# A library picks among kernels of its own, whose names tell few people anything.
_LIBRARIES = {
    "cuDNN": re.compile(r"cudnn|xmma_(fprop|dgrad|wgrad)|implicit_convolve"),
    "cuBLAS": re.compile(
        r"cublas|^nvjet_|xmma_gemm|^(volta|turing|ampere|hopper)_\w*gemm|gemv\w*_kernel|gemvx"
    ),
}
SAME_CODE = "the same machine code and launches"
_MOST_NAMED = 3
_LONGEST_WHOLE = 60  # Of two longer names, only the part that differs is told.
# One kernel holds a difference if it has this much of it, and the others together moved by far less.
_HELD_SHARE, _OTHERS_SHARE = 0.7, 0.5
# Counters differ by less from one reading to the next.
_BYTES_SHARE, _LEAST_BYTES, _LEAST_POINTS = 0.1, 1 << 20, 10


def what_changed(base: ResultRecord, new: ResultRecord, moved_secs: float) -> tuple[str, ...]:
    """`moved_secs` is the change of the time, or zero where none was found."""
    before, after = base["kernels"], new["kernels"]
    if before is not None and after is not None:
        phrases = [*_count(_launches(before), _launches(after)), *_kernels(before, after, moved_secs)]
        if moved_secs and code_changed(before, after) is False:
            phrases.insert(0, SAME_CODE)
    elif base["method"]["timer"] == new["method"]["timer"]:  # Only CUPTI counts the kernels in a graph.
        phrases = list(_count(*(side["calls"]["kernels_per_call"] for side in (base, new))))
    else:
        phrases = []
    return (*phrases, *_counters(base.get("counters") or {}, new.get("counters") or {}))


def code_changed(before: Sequence[KernelRecord] | None, after: Sequence[KernelRecord] | None) -> bool | None:
    """Whether the GPU ran other machine code, or had it launched otherwise. None where that is not known."""
    if not before or not after:
        return None
    old, new = ({without_versions(kernel["name"]): kernel for kernel in side} for side in (before, after))
    if old.keys() != new.keys():
        return True
    hashes = [(old[name]["launch_hash"], new[name]["launch_hash"]) for name in old]
    hashes += [(old[name]["code_hash"], new[name]["code_hash"]) for name in old if _is_kernel(old[name])]
    if any(_differ(*pair) for pair in hashes):
        return True
    return False if all(map(all, hashes)) else None


def _differ(was: object, now: object) -> bool:
    return was is not None and now is not None and was != now


def _is_kernel(entry: KernelRecord) -> bool:
    return not entry["name"].endswith(("memcpy]", "memset]"))


def _launches(kernels: Sequence[KernelRecord]) -> float:
    return sum(kernel["launches_per_call"] for kernel in kernels if _is_kernel(kernel))


def _count(before: float | None, after: float | None) -> Iterator[str]:
    if before is not None and after is not None and round(before) != round(after):
        yield f"{counted(round(before), 'kernel')} → {round(after):,}"


def _kernels(before: list[KernelRecord], after: list[KernelRecord], moved_secs: float) -> Iterator[str]:
    before, after = ([k | {"name": without_versions(k["name"])} for k in side] for side in (before, after))
    names = [kernel["name"] for kernel in (*before, *after)]
    label = dict(zip(names, short_names(names), strict=True))
    matches, gone, added = _matched(before, after)
    several = any(sum(map(_is_kernel, side)) > 1 for side in (before, after))
    changed = []
    for old, new in matches:
        was, now = label[old["name"]], label[new["name"]]
        words, library = ", ".join(_code_and_launch(old, new)), _library(old)
        if was != now and library and library == _library(new):
            changed.append(f"another {library} kernel: {_renamed(was, now)}")
        elif was != now:
            changed.append(f"{_renamed(was, now)}: {words}" if words else _renamed(was, now))
        elif words:
            changed.append(f"{now}: {words}" if several else words)
    yield from _first_few(changed)
    for verb, kernels in (("drops", gone), ("adds", added)):
        if labels := [label[kernel["name"]] for kernel in kernels]:
            whole = None if (few := _first_few(labels)) == labels else [f"{verb} {one}" for one in labels]
            yield shortened(f"{verb} {', '.join(few)}", whole)
    holder = _holder(matches, [*gone, *added], moved_secs)
    # That it is in the only kernel, and not in the memset before it, goes without saying.
    if holder and (several or (len(matches) > 1 and not _is_kernel(holder[1]))):
        times = " → ".join(format_time(kernel["time_secs"]) for kernel in holder)
        yield f"the difference is in {label[holder[1]['name']]}: {times}"


def _renamed(was: str, now: str) -> str:
    """'tile<float, 64 → 128>' for two instances of a template."""
    if was[-1:] == now[-1:] == ">" and (shared := re.match(r".*(<|, )", was[: _alike(was, now)])):
        return f"{was[:-1]} → {now[shared.end() :]}"
    if min(len(was), len(now)) > _LONGEST_WHOLE:
        old, new = was.split("_"), now.split("_")
        # One part is kept on either side of those that differ.
        first, last = (max(_alike(old[::step], new[::step]) - 1, 0) for step in (1, -1))
        if first + last < min(len(old), len(new)):
            was, now = (
                "…" * bool(first) + "_".join(parts[first : len(parts) - last]) + "…" * bool(last)
                for parts in (old, new)
            )
    return f"{was} → {now}"


def _alike(one: Sequence[str], other: Sequence[str]) -> int:
    """The length of the start that they share."""
    return sum(takewhile(bool, map(eq, one, other)))


def _matched(
    before: list[KernelRecord], after: list[KernelRecord]
) -> tuple[list[Match], list[KernelRecord], list[KernelRecord]]:
    """The kernels that do one job on both sides, the longest first; those that are gone; and the new ones."""
    gone, added = (sorted(side, key=lambda kernel: -kernel["time_secs"]) for side in (before, after))
    matches = []

    def match(old: KernelRecord, new: KernelRecord) -> None:
        matches.append((old, new))
        gone.remove(old)
        added.remove(new)

    for key in (lambda k: k["name"], lambda k: short_names([k["name"]]), _library):
        for old in list(gone):
            if (wanted := key(old)) and (new := next((k for k in added if key(k) == wanted), None)):
                match(old, new)
    if len(gone) == len(added) == 1 and _is_kernel(gone[0]) and _is_kernel(added[0]):
        match(gone[0], added[0])
    return sorted(matches, key=lambda pair: -pair[1]["time_secs"]), gone, added


def _library(kernel: KernelRecord) -> str | None:
    return next((library for library, names in _LIBRARIES.items() if names.search(kernel["name"])), None)


def _shape(sizes: list[int]) -> str:
    return re.sub("(×1)+$", "", "×".join(map(str, sizes)))


_LAUNCH: dict[str, tuple[str, Callable[[Any], str]]] = {
    "registers_per_thread": ("registers", str),
    "shared_bytes": ("shared memory", format_bytes),
    "occupancy_percent": ("occupancy", "{:.0f}%".format),
    "block": ("block", _shape),
    "grid": ("grid", _shape),
}


def _code_and_launch(old: KernelRecord, new: KernelRecord) -> list[str]:
    words = list(_launch(old, new))
    if old["name"] != new["name"]:  # which says that it is other code
        return words
    if _differ(old["code_hash"], new["code_hash"]):
        return ["other machine code", *words]
    as_often = old["launches_per_call"] == new["launches_per_call"]
    if not words and as_often and _differ(old["launch_hash"], new["launch_hash"]):
        return ["other scalar arguments or sizes" if _is_kernel(new) else "another size"]
    return words


def _launch(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    if (was := old["local_bytes"]) is not None and (now := new["local_bytes"]) not in (None, was):
        if was and now:
            yield f"local memory {was:,} B → {now:,} B"
        else:
            yield f"now spills ({now:,} B of local memory)" if now else "no longer spills"
    for key, (word, shown) in _LAUNCH.items():
        if None not in (values := (old[key], new[key])) and len(set(map(shown, values))) > 1:
            yield f"{word} {' → '.join(map(shown, values))}"


def _holder(matches: list[Match], unmatched: list[KernelRecord], moved_secs: float) -> Match | None:
    if not matches or not moved_secs:
        return None
    shares = [(new["time_secs"] - old["time_secs"]) / moved_secs for old, new in matches]
    others = sum(map(abs, shares)) - max(shares) + sum(k["time_secs"] for k in unmatched) / abs(moved_secs)
    held = _HELD_SHARE <= max(shares) <= 1 / _HELD_SHARE and others <= _OTHERS_SHARE
    return matches[shares.index(max(shares))] if held else None


def _counters(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key, words in (("dram_read_bytes", "DRAM reads"), ("dram_write_bytes", "DRAM writes")):
        was, now = old.get(key), new.get(key)
        if was is not None and now is not None and abs(now - was) > max(_BYTES_SHARE * was, _LEAST_BYTES):
            yield f"{words} {format_bytes(was)} → {format_bytes(now)}"
    for key, words in (("l2_hit_percent", "L2 hits"), ("achieved_occupancy_percent", "achieved occupancy")):
        was, now = old.get(key), new.get(key)
        if was is not None and now is not None and abs(now - was) >= _LEAST_POINTS:
            yield f"{words} {was:.0f}% → {now:.0f}%"


def _first_few(phrases: list[str]) -> list[str]:
    few, rest = phrases[:_MOST_NAMED], phrases[_MOST_NAMED:]
    return phrases if len(rest) <= 1 else [*few, shortened(f"and {len(rest):,} more", rest)]
