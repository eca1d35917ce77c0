"""What follows the table: warnings, failures, what was skipped, the totals, and where the rest is."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from adaptbench.record import causes
from adaptbench.record.homes import on_this_machine, with_local_frames
from adaptbench.record.model import FailureRecord
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.terminal.screen import Line, Screen
from adaptbench.text import counted, plain_lines, some
from adaptbench.units import format_duration

_MOST_NAMES = 10  # for one cause, so that a sweep which fails does not push the table off the screen
_STYLES = {"failed": "bold red", "skipped": "dim"}


@dataclass(frozen=True)
class _Note:
    kind: str
    name: str
    text: str
    traceback: str | None = None


def warning_lines(results: Sequence[ResultView], screen: Screen, *, brief: bool = False) -> Iterator[Line]:
    notes = (_Note(f"warning {w.code}", r.name, w.message) for r in results for w in r.warnings)
    return (_in_brief if brief else _in_full)(notes, screen)


def failure_lines(failures: Iterable[FailureRecord], screen: Screen, *, brief: bool) -> Iterator[Line]:
    notes = (_Note("failed", entry["name"], entry["error"], entry.get("traceback")) for entry in failures)
    return (_in_brief if brief else _in_full)(notes, screen)


def lines(run: RunView, shown: Sequence[ResultView], screen: Screen, *, brief: bool) -> list[Line]:
    skips = (_Note("skipped", entry["name"], entry["reason"] or "") for entry in run.skipped)
    return [
        *warning_lines(shown, screen, brief=brief),
        *(_in_brief if brief else _in_full)(skips, screen),
        *failure_lines(run.failures, screen, brief=brief),
    ]


def saved_file(run: RunView) -> str | None:
    """Where `show` finds a run that has only just ended. One that went to a stream is not to be found."""
    path = on_this_machine(str(run.context["settings"].get("json_out", "-")))
    return path if path != "-" and os.path.isfile(path) and not path.startswith(("/dev/", "/proc/")) else None


def where_the_rest_is(file: str | None, offers: Mapping[str, str]) -> str:
    """`offers` has what `show` would add, by the flag that it takes."""
    (flag, first), *others = offers.items()
    command = " ".join(filter(None, ("adaptbench show", shlex.quote(file or "FILE"), flag)))
    return "; ".join([f"{command} gives {first}", *(f"{flag}, {what}" for flag, what in others)]) + "."


def totals(run: RunView) -> str:
    """'12 measured, 1 failed, 2 warnings in 3.4 s.'"""
    warnings = sum(len(result.record["warnings"]) for result in run)
    parts = [f"{len(run):,} measured"]
    parts += [f"{len(run.failures):,} failed"] if run.failures else []
    parts += [f"{len(run.skipped):,} skipped"] if run.skipped else []
    parts += [counted(warnings, "warning")] if warnings else []
    secs = run.record["summary"]["elapsed_secs"]["host"]
    return ", ".join(parts) + (f" in {format_duration(secs)}." if secs else ".")


def incomplete_mark(run: RunView) -> str:
    if run.complete:
        return ""
    done = len(run) + len(run.failures) + len(run.skipped)
    planned = run.context["general"]["specialization_count"]
    count = f"{done:,} of {planned:,} specializations are here" if planned and planned > done else ""
    return f"This run is incomplete: {count or 'it was stopped, or its program failed'}."


def _in_brief(notes: Iterable[_Note], screen: Screen) -> Iterator[Line]:
    """Each cause once. Messages from one line of code that differ only in their numbers have one cause."""
    firsts: dict[tuple[str, str, str], str] = {}
    groups: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
    for note in notes:
        text = causes.gist(note.text) if note.kind == "failed" else note.text
        place = causes.place(note.text, note.traceback)
        first = firsts.setdefault((note.kind, place, causes.without_numbers(text)), text)
        groups.setdefault((note.kind, first), []).append((note.name, text, place))
    for (kind, first), alike in groups.items():
        names, texts, places = zip(*alike, strict=True)
        yield from _heading(kind, names[:_MOST_NAMES], screen)
        if len(names) > _MOST_NAMES:
            yield from screen.paragraph(f"… and {len(names) - _MOST_NAMES:,} more", "dim")
        where = some(list(dict.fromkeys(filter(None, places))))
        yield from _message(f"{where}: {first}" if where else first, screen)
        if len(set(texts)) > 1:
            yield from screen.paragraph(
                "That is the first's; the others differ in their numbers.", "dim", indent=2
            )


def _in_full(notes: Iterable[_Note], screen: Screen) -> Iterator[Line]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for note in notes:
        groups.setdefault((note.kind, note.text, note.traceback or ""), []).append(note.name)
    for (kind, text, recorded), names in groups.items():
        yield from _heading(kind, names, screen)
        traceback = causes.users_traceback(text, recorded)
        if traceback != recorded or text not in traceback:
            yield from _message(text, screen)
        # Not wrapped: editors and terminals follow File "...", line N only while it is whole.
        for line in plain_lines(with_local_frames(traceback)) if traceback else ():
            yield [("  " + screen.name(line), "")]


def _heading(kind: str, names: Sequence[str], screen: Screen) -> Iterator[Line]:
    yield []
    for name in names:
        yield from screen.paragraph(f"{kind}: {screen.name(name)}", _STYLES.get(kind, "yellow"), hang=4)


def _message(text: str | None, screen: Screen) -> Iterator[Line]:
    for line in plain_lines(text) if text else ():
        yield from screen.paragraph(line, indent=2)
