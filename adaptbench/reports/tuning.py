"""A search in a few lines: the pick, its nearest rivals, and why others did not run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from adaptbench.analysis.change import ratio
from adaptbench.analysis.standings import Standing
from adaptbench.record.costs import average_words
from adaptbench.record.likeness import cure
from adaptbench.record.result import ResultView
from adaptbench.text import counted, plain
from adaptbench.units import format_time

Placed = tuple[str, Mapping[str, Any], Any]  # a status, a configuration and its entry in the record

_PLACED, _TALLIED = ("best", "tied", "lost"), ("tied", "unranked", "failed", "skipped")
_FEWEST_ROWS, _MOST_ROWS, _MOST_REASONS = 5, 10, 10
_LONGEST_REASON = 300
_NUMBER = re.compile(r"\d+(\.\d+)?(e[-+]?\d+)?")


def tuning_lines(
    name: str, ranked: Sequence[Placed], unranked: Mapping[str, str], *, decided: bool
) -> Iterator[str]:
    """`ranked` has the best first, and `unranked` says by name why some that were measured have no place."""
    counts = Counter(status for status, _, _ in ranked)
    measured = [placed for placed in ranked if placed[0] in _PLACED]
    tally = [f"{counts[status]:,} {status}" for status in _TALLIED if counts[status]]
    yield ", ".join([f"{plain(name)}: {counted(len(ranked), 'configuration')}", *tally])
    shown = measured[: min(max(_FEWEST_ROWS, counts["tied"] + 2), _MOST_ROWS)]
    if shown:
        yield from _table(shown)
    if len(shown) < len(measured):
        slowest = format_time(ResultView(measured[-1][2]).seconds)
        yield f"  … and {len(measured) - len(shown):,} more, up to {slowest}."
    yield from _reasons([placed for placed in ranked if placed[0] not in _PLACED], unranked)
    warnings = {
        warning.code: f"warning {warning.code}: {_words(config)}: {plain(warning.message)}"
        for status, config, entry in reversed(ranked)
        for warning in (ResultView(entry).warnings if status in ("best", "tied", "unranked") else ())
    }
    yield from warnings.values()
    if measured and (averaged := average_words(ResultView(measured[0][2]))):
        yield f"The best time is {averaged}."
    yield from _unequal_work(measured)
    if not measured:
        yield "No configuration could be measured."
    elif not decided:
        yield "The search ended before the finals had confirmed this pick, which rests on few launches."


def pick_line(rows: Sequence[Mapping[str, Any]], *, decided: bool) -> str:
    """From `Tuning.rows`. Empty if there is no pick."""
    if rows[0]["status"] != "best":
        return ""
    counts = Counter(row["status"] for row in rows)
    tally = " and ".join(f"{counts[status]:,} {status}" for status in ("tied", "unranked") if counts[status])
    remarks = f", with {tally}" * bool(tally) + ", not confirmed by the finals" * (not decided)
    return f"best: {plain(rows[0]['name'])}: {format_time(rows[0]['seconds'])}{remarks}"


def _table(shown: Sequence[Placed]) -> Iterator[str]:
    from rich.cells import cell_len  # here, so that a search which prints nothing need not wait for it

    keys = list(dict.fromkeys(key for _, config, _ in shown for key in config))
    best = ResultView(shown[0][2])
    table = [["", *map(plain, keys), "host time" if best.device == "cpu" else "time", "ratio", "rounds"]]
    for status, config, entry in shown:
        secs = ResultView(entry).seconds
        over = ratio(best.seconds, secs)
        figures = format_time(secs), "" if over is None else f"{over:.3f}×", Standing.of(entry).rounds or ""
        values = (plain(str(config.get(key, ""))) for key in keys)
        table.append(["" if status == "lost" else status, *values, *map(str, figures)])
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        padded = (" " * (2 + width - cell_len(cell)) + cell for cell, width in zip(row, widths, strict=True))
        yield "".join(padded).rstrip()


def _unequal_work(measured: Sequence[Placed]) -> Iterator[str]:
    """A size that was raced as if it were a configuration makes the smallest problem win."""
    for count in ("items", "flops", "bytes_read"):
        amounts = {entry[count] for _, _, entry in measured}
        if len(amounts) > 1:
            sizes = [
                key
                for key in measured[0][1]
                if len({(config.get(key), entry[count]) for _, config, entry in measured})
                == len({config.get(key) for _, config, _ in measured})
            ]
            yield (
                f"These declare different {count.replace('_', ' ')}, so they may not do the same work. For a "
                f"pick at each size, use cases= or --per {plain(sizes[0]) if sizes else 'AXIS'}."
            )
        if amounts != {None}:
            return


def _reasons(unplaced: Sequence[Placed], unranked: Mapping[str, str]) -> Iterator[str]:
    """Those that differ only in their numbers are told once."""
    kinds: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for status, config, entry in unplaced:
        reason = _gist(entry.get("error") or entry.get("reason") or "")
        if why := unranked.get(entry["name"]):
            reason = plain(f"Not comparable with the best ({why}). {cure(why)}")
        kinds.setdefault((status, _NUMBER.sub("", reason)), []).append((_words(config), reason))
    for (status, _), alike in list(kinds.items())[:_MOST_REASONS]:
        config_words, reason = alike[0]
        yield f"{status}: {config_words}" + (f", and {len(alike) - 1:,} like it" if len(alike) > 1 else "")
        yield f"  {reason}"
    if len(kinds) > _MOST_REASONS:
        yield f"… and {counted(len(kinds) - _MOST_REASONS, 'other reason')}."


def _gist(reason: str) -> str:
    """A compiler's log on one line. nvcc marks the line that matters, and Triton ends with it."""
    first, *rest = [line.strip() for line in reason.strip().splitlines() if line.strip(" ^")] or [""]
    if rest:
        first += " " + next((line for line in rest if re.search(r"\berror\b ?:", line)), rest[-1])
    return plain(first if len(first) <= _LONGEST_REASON else f"{first[:_LONGEST_REASON]}…")


def _words(config: Mapping[str, Any]) -> str:
    return plain(", ".join(f"{key}: {value}" for key, value in config.items())) or "the only configuration"
