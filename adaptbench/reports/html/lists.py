"""Sentences that the page shares with the terminal, where a long list ends in "and 2 more".

The page has room for the rest, so each such sentence comes with `all` that it stands for.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from adaptbench.analysis.changes import what_changed
from adaptbench.analysis.comparison import Pair, compare_runs
from adaptbench.analysis.speedups import withheld
from adaptbench.record.kernels import short_names, without_versions
from adaptbench.record.model import KINDS, RunRecord
from adaptbench.record.run import RunView
from adaptbench.record.sources import mixed_files
from adaptbench.reports.terminal import describe

_CUT = re.compile(r"\b(and|of) [\d,]+ more\b")


def _sentences(texts: Iterable[str], lists: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    """`lists` are by words that only their own sentence has."""
    return [
        {"text": text, "all": next((lists[key] for key in lists if key in text and _CUT.search(text)), None)}
        for text in texts
    ]


def file_warnings(run: RunView) -> list[dict[str, Any]]:
    mixed = {
        warning.message: mixed_files(run.context) for warning in run.warnings if warning.code == "mixed_code"
    }
    return _sentences((warning.message for warning in run.warnings), mixed)


def conditions(run: RunView) -> list[dict[str, Any]]:
    lists = defaultdict(list)
    for name, reason in withheld(run).items():
        lists[f"({reason})"].append(name)
    lists["whose statistic is the mean"] = [result.name for result in run if result.record["uneven"]]
    return _sentences(describe.conditions(run), lists)


def comparison_notes(base: RunView, new: RunView, notes: Sequence[str]) -> list[dict[str, Any]]:
    """A note, "what: names", is about each specialization that gets it when compared by itself."""
    lists: dict[str, list[str]] = {note.partition(": ")[0] + ": ": [] for note in notes if _CUT.search(note)}
    earlier = dict(_alone(base)) if lists else {}
    for name, alone in _alone(new) if lists else ():
        for note in compare_runs(earlier[name], alone).notes if name in earlier else ():
            if (what := note.partition(": ")[0] + ": ") in lists:
                lists[what].append(name)
    for side, run in (("base", base), ("new", new)):
        lists[f"Warning mixed_code on the {side} file: "] = mixed_files(run.context)
    return _sentences(notes, lists)


def _alone(run: RunView) -> Iterator[tuple[str, RunView]]:
    """Each entry's name, with a run that holds nothing else."""
    empty: dict[str, Any] = {key: [] if key in KINDS else value for key, value in run.record.items()}
    for kind in KINDS:
        for entry in run.record[kind]:
            yield entry["name"], RunView(cast(RunRecord, empty | {kind: [entry]}))


def changes(pair: Pair) -> dict[str, Any] | None:
    """What changed in a few phrases, and kernel by kernel if those leave any out."""
    if not (phrases := pair.changes):
        return None
    return {"phrases": phrases, "all": list(_by_kernel(pair)) if any(map(_CUT.search, phrases)) else None}


def _by_kernel(pair: Pair) -> Iterator[str]:
    before, after = (
        {
            without_versions(kernel["name"]): side.record | {"kernels": [kernel], "counters": None}
            for kernel in side.record["kernels"] or ()
        }
        for side in (pair.base, pair.new)
    )
    names = list(before | after)
    for name, label in zip(names, short_names(names), strict=True):
        if name not in before or name not in after:
            yield f"{'adds' if name in after else 'drops'} {label}"
        elif phrases := what_changed(before[name], after[name], 0.0):
            yield f"{label}: {'; '.join(phrases)}"
