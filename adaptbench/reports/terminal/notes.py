"""What follows the table: warnings, failures, what was skipped, and the totals."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from adaptbench.record.homes import with_local_frames
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.reports.terminal.screen import Line, Screen
from adaptbench.text import counted, plain_lines
from adaptbench.units import format_duration

Key = TypeVar("Key", bound=Hashable)


def warning_lines(results: Sequence[ResultView], screen: Screen) -> Iterator[Line]:
    pairs = ((warning, result.name) for result in results for warning in result.warnings)
    for warning, names in _grouped(pairs).items():
        yield from _heading(f"warning {warning.code}", names, "yellow", screen)
        yield from _message(warning.message, screen)


def failure_lines(run: RunView, screen: Screen) -> Iterator[Line]:
    pairs = (((entry["error"], entry.get("traceback")), entry["name"]) for entry in run.failures)
    for (error, traceback), names in _grouped(pairs).items():
        yield from _heading("failed", names, "bold red", screen)
        if not (traceback and error in traceback):
            yield from _message(error, screen)
        # Not wrapped: editors and terminals follow File "...", line N only while it is whole.
        for line in plain_lines(with_local_frames(traceback)) if traceback else ():
            yield [("  " + screen.name(line), "")]


def skipped_lines(run: RunView, screen: Screen) -> Iterator[Line]:
    for reason, names in _grouped((entry["reason"], entry["name"]) for entry in run.skipped).items():
        yield from _heading("skipped", names, "dim", screen)
        yield from _message(reason, screen)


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
    return f"This run is incomplete: {count or 'it did not end by itself'}."


def _grouped(pairs: Iterable[tuple[Key, str]]) -> dict[Key, list[str]]:
    """The names by what they have in common, so that one cause is told once."""
    groups: dict[Key, list[str]] = {}
    for key, name in pairs:
        groups.setdefault(key, []).append(name)
    return groups


def _heading(kind: str, names: Sequence[str], style: str, screen: Screen) -> Iterator[Line]:
    yield []
    for name in names:
        yield from screen.paragraph(f"{kind}: {screen.name(name)}", style, hang=4)


def _message(text: str | None, screen: Screen) -> Iterator[Line]:
    for line in plain_lines(text) if text else ():
        yield from screen.paragraph(line, indent=2)
