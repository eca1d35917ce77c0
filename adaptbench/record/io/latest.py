"""The last two runs of a folder, among its files and those that its history keeps."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.record.io import history
from adaptbench.record.io.peek import outline_of


@dataclass(frozen=True)
class Found:
    file: Path
    began: datetime
    written_ns: int  # It orders runs that began in the same second. A copy or a checkout changes it.
    run_id: str
    parts: frozenset[str]  # the runs that it was merged from
    has_results: bool


def last_two_runs(folder: Path, output: Path) -> tuple[Found, Found]:
    """The base and the new run. `output` is where runs in `folder` go by default, which may be elsewhere.

    The new run may have measured nothing, which must not pass for no change. The base must hold a figure.
    """
    output = Path(os.path.realpath(output))
    files = [*history.kept_runs(folder), *folder.glob("*.json"), *folder.glob("*.json.gz")]
    files += [*(file for file in history.kept_runs(output.parent) if file.name == output.name), output]
    runs = _distinct(filter(None, map(_look_at, dict.fromkeys(files))))
    cure = "or name two files: adaptbench compare BASE NEW."
    if not runs:
        raise UsageError(f"This folder has no run to compare. Use adaptbench run twice, {cure}")
    new = runs.pop()
    if not (bases := [run for run in runs if run.has_results]):
        raise UsageError(
            f"This folder has no run with results before {os.path.relpath(new.file)}. "
            f"Use adaptbench run again, {cure}"
        )
    return bases[-1], new


def _look_at(file: Path) -> Found | None:
    if os.path.isfile(file) and (run := outline_of(file)) and not run.context.settings.dry:
        ours = run.context.adaptbench
        has_journal = not run.summary.complete and os.path.isfile(history.journal_path(file))
        with suppress(OSError, ValueError, OverflowError):
            return Found(
                file,
                datetime.fromisoformat(run.context.general.date).astimezone(),
                file.stat().st_mtime_ns,
                ours.run_id,
                frozenset(part.run_id for part in ours.merged_from),
                bool(run.specializations) or has_journal,
            )
    return None


def _distinct(found: Iterable[Found]) -> list[Found]:
    """In order. A copy of a run is that run, and so is a part of a merged one."""
    ordered = sorted(found, key=lambda run: run.written_ns)
    by_origins = {run.parts or frozenset([run.run_id]): run for run in ordered}
    merged = [origins for origins in by_origins if len(origins) > 1]
    wholes = (run for origins, run in by_origins.items() if not any(origins < other for other in merged))
    return sorted(wholes, key=lambda run: (run.began, run.written_ns))
