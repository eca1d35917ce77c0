"""A search in a few lines: the pick, its nearest rivals, and why others did not run."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from adaptbench.analysis.change import ratio
from adaptbench.analysis.picks import by_benchmark, objection, overall
from adaptbench.analysis.searches import RANKED, Placed, SearchView, faster_in_a_loop, placed
from adaptbench.analysis.standings import Standing
from adaptbench.record.causes import gist, without_numbers
from adaptbench.record.costs import average_words, narrower_words
from adaptbench.record.likeness import cure
from adaptbench.record.result import ResultView
from adaptbench.record.shapes import shape_keys
from adaptbench.text import counted, plain
from adaptbench.units import format_percent_up, format_time

_TALLIED = ("tied", "unranked", "failed", "skipped")
_FEWEST_ROWS, _MOST_ROWS, _MOST_REASONS = 5, 10, 10


def tuning_lines(
    name: str, ranked: Sequence[Placed], unranked: Mapping[str, str], *, decided: bool
) -> Iterator[str]:
    """`ranked` has the best first, and `unranked` says by name why some that were measured have no place."""
    counts = Counter(status for status, _, _ in ranked)
    measured = [one for one in ranked if one[0] in RANKED]
    tally = [f"{counts[status]:,} {status}" for status in _TALLIED if counts[status]]
    yield ", ".join([f"{plain(name)}: {counted(len(ranked), 'configuration')}", *tally])
    shown = measured[: min(max(_FEWEST_ROWS, counts["tied"] + 2), _MOST_ROWS)]
    if shown:
        yield from _table(shown)
    if len(shown) < len(measured):
        slowest = format_time(ResultView(measured[-1][2]).seconds)
        yield f"  … and {len(measured) - len(shown):,} more, up to {slowest}."
    # With no best, all that were measured are unranked for one reason, which comes last.
    listed = ("unranked", "failed", "skipped") if measured else ("failed", "skipped")
    yield from _reasons([one for one in ranked if one[0] in listed], unranked)
    warnings = {
        warning.code: f"warning {warning.code}: {_words(config)}: {plain(warning.message)}"
        for status, config, entry in reversed(ranked)
        for warning in (ResultView(entry).warnings if status in ("best", "tied", "unranked") else ())
    }
    yield from warnings.values()
    if measured and (averaged := average_words(ResultView(measured[0][2]))):
        yield f"The best time is {averaged}."
    results = [ResultView(entry) for _, _, entry in measured]
    if results and (narrower := narrower_words(results[0], results)):
        yield f"The best {narrower}."
    yield from _loop_lines(ranked)
    if unranked and not measured:
        yield f"There is no pick. {plain(next(iter(unranked.values())))}"
    elif not measured:
        yield "No configuration could be measured."
    elif not decided:
        yield "The search ended before the finals had confirmed this pick, which rests on few launches."


def pick_lines(searches: Sequence[SearchView]) -> Iterator[str]:
    """Each shape's pick on a line, and then what holds across the shapes."""
    for search in searches:
        rows = search.rows()
        if rows[0]["status"] == "best":
            counts = Counter(row["status"] for row in rows)
            tally = " and ".join(f"{counts[kind]:,} {kind}" for kind in ("tied", "unranked") if counts[kind])
            remarks = f", with {tally}" * bool(tally) + ", not confirmed by the finals" * (not search.decided)
            yield f"best: {plain(rows[0]['name'])}: {format_time(rows[0]['seconds'])}{remarks}"
            yield from _loop_lines(placed(search))
        elif rows[0]["status"] == "unranked":
            yield f"no pick: {plain(search.name)}: {plain(rows[0]['reason'])}"
    yield from across_shapes(searches)


def across_shapes(searches: Sequence[SearchView]) -> Iterator[str]:
    """For each benchmark: the axes that proved to be sizes, and the one configuration for all its shapes."""
    for name, shapes in by_benchmark(searches).items():
        entries = [entry for search in shapes for _, _, entry in placed(search)]
        named = {key for entry in entries for key in shape_keys(entry.get("tags", ()))}
        if found := dict.fromkeys(key for search in shapes for key in search.shape if key not in named):
            yield plain(
                f"{name}: the declared work changes with {' and '.join(found)}, so each value has a search "
                "of its own. If they do the same job, declare the same counts in each."
            )
        sound = sum(not objection(search) for search in shapes)
        if sound > 1 and len(entries) > len(shapes):
            over = f"all {sound:,} shapes" if sound == len(shapes) else f"{sound:,} of {len(shapes):,} shapes"
            yield f"{plain(name)}, best over {over}: {_overall_words(shapes)}"


def _overall_words(shapes: Sequence[SearchView]) -> str:
    if (one := overall(shapes)) is None:
        return "none, since each configuration failed, or was skipped, unranked or unchecked, on some shape."
    loss = one.losses[one.worst]
    about = "about " * (one.worst in one.unconfirmed)
    loses = f"At worst it loses {about}{format_percent_up(loss)}, at {_words(one.worst.shape)}."
    rough = (
        f" It left the search early on {counted(len(one.unconfirmed), 'shape')}, so its time there is rough."
    )
    return f"{_words(one.config)}. {loses if loss else 'It loses on none.'}{rough * bool(one.unconfirmed)}"


def _loop_lines(ranked: Sequence[Placed]) -> Iterator[str]:
    if (rival := faster_in_a_loop(ranked)) is None:
        return
    best, other = ranked[0][2], rival[2]
    if best["loop_secs"]:
        times = f"{format_time(best['loop_secs'])} a call against {format_time(other['loop_secs'])}"
        yield f"In a plain loop, the best loses to {_words(rival[1])}, with {times}."
    else:
        yield (
            f"In a plain loop, the best may lose to {_words(rival[1])}, since the host takes "
            f"{format_time(best['host_secs'])} to launch it. No loop was timed."
        )


def _table(shown: Sequence[Placed]) -> Iterator[str]:
    # Here, so that a search which prints nothing need not wait for Rich.
    from rich.cells import cell_len

    from adaptbench.reports.terminal.grid import GAP, axis_columns
    from adaptbench.reports.terminal.screen import padded

    keys = dict.fromkeys(key for _, config, _ in shown for key in config)
    best = ResultView(shown[0][2])
    table = [["", "host time" if best.device == "cpu" else "time", "ratio", "rounds"]]
    for status, _, entry in shown:
        secs = ResultView(entry).seconds
        over = ratio(best.seconds, secs)
        figures = format_time(secs), "" if over is None else f"{over:.3f}×", Standing.of(entry).rounds or ""
        table.append(["" if status == "lost" else status, *map(str, figures)])
    widths = [max(map(cell_len, column)) + len(GAP) for column in zip(*table, strict=True)]
    columns = [(plain(key), [plain(str(config.get(key, ""))) for _, config, _ in shown]) for key in keys]
    room = shutil.get_terminal_size().columns - sum(widths) - len(GAP)
    shared, headings, texts = axis_columns(columns, room) if columns else ([], [""], [""] * len(shown))
    if shared:
        yield f"with {', '.join(shared)}"
    yield from (" " * widths[0] + GAP + heading for heading in headings[:-1])
    for row, text in zip(table, [headings[-1], *texts], strict=True):
        status, *cells = (padded(cell, width, right=True) for cell, width in zip(row, widths, strict=True))
        yield "".join([status, GAP, text, *cells]).rstrip()


def _reasons(unplaced: Sequence[Placed], unranked: Mapping[str, str]) -> Iterator[str]:
    """Those that differ only in their numbers are told once."""
    kinds: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for status, config, entry in unplaced:
        reason = gist(entry.get("error") or entry.get("reason") or "")
        if why := unranked.get(entry["name"]):
            reason = plain(f"Not comparable with the best ({why}). {cure(why)}")
        kinds.setdefault((status, without_numbers(reason)), []).append((_words(config), reason))
    for (status, _), alike in list(kinds.items())[:_MOST_REASONS]:
        config_words, reason = alike[0]
        yield f"{status}: {config_words}" + (f", and {len(alike) - 1:,} like it" if len(alike) > 1 else "")
        yield from _indented(reason)
    if len(kinds) > _MOST_REASONS:
        yield f"… and {counted(len(kinds) - _MOST_REASONS, 'other reason')}."


def _indented(text: str) -> list[str]:
    """In a log it stays on one line, where it can be searched for."""
    from adaptbench.reports.terminal.screen import Screen, as_text

    if not (sys.stdout and sys.stdout.isatty()):
        return [f"  {text}"]
    return as_text(Screen(max(20, shutil.get_terminal_size().columns)).paragraph(text, indent=2))


def _words(config: Mapping[str, Any]) -> str:
    return plain(", ".join(f"{key}: {value}" for key, value in config.items())) or "the only configuration"
