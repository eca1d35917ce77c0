"""From what the workers answered to the parts of a run's record."""

import os
from pathlib import Path
from typing import Any

from adaptbench.record.context import add_builds, build_context
from adaptbench.record.context_model import ContextRecord, GpuRecord
from adaptbench.record.entry import entry
from adaptbench.record.model import Identity, Kind
from adaptbench.record.redaction import redacted_entry
from adaptbench.record.sources import add_sources
from adaptbench.settings import Settings
from adaptbench.sources.inventory import Inventory
from adaptbench.workers.jobs import Case, Failed, Measured, Outcome, Skipped


def context_of(
    settings: Settings, planned: Inventory, gpus: list[GpuRecord], folder: Path | None
) -> ContextRecord:
    context = build_context(
        settings,
        custom_settings=planned.custom_settings,
        gpus=gpus,
        algorithms=(case.meta["algo"] for case in planned.cases),
        count=len(planned.cases),
        packages=planned.code.packages,
        builds=planned.code.builds,
        sources=planned.code.sources,
        folder=folder,
    )
    if planned.problem:
        context["problem"] = planned.problem
    return context


def add_code(context: ContextRecord, outcome: Outcome) -> None:
    if outcome.code is not None:
        context["environment"]["packages"] |= outcome.code.packages
        add_builds(context, outcome.code.builds)
        if not isinstance(outcome, Failed):  # What only a failure has loaded may be mended before --resume.
            add_sources(context, outcome.code.sources)


def repository_of(paths: list[Path]) -> Path | None:
    """The repository that is recorded is the first path's; for the built-in suite, the current folder's."""
    return None if not paths else paths[0] if os.path.isdir(paths[0]) else paths[0].parent


def entry_of(case: Case, outcome: Outcome, run_settings: Settings) -> tuple[Kind, Any]:
    kind, made = _entry_of(case, outcome, run_settings)
    return kind, redacted_entry(made)


def _entry_of(case: Case, outcome: Outcome, run_settings: Settings) -> tuple[Kind, Any]:
    identity: Identity = {"index": case.index, "name": case.name, "meta": case.meta}
    if isinstance(outcome, Failed):
        fault = {"fault": outcome.fault} if outcome.fault else {}
        return "failures", {**identity, "error": outcome.error, "traceback": outcome.traceback, **fault}
    if isinstance(outcome, Skipped):
        return "skipped", {**identity, "reason": outcome.reason}
    assert isinstance(outcome, Measured)
    settings = case.settings.differences(run_settings)
    made = entry(outcome.body, **identity, tags=case.tags, baseline=case.baseline, settings=settings)
    if case.tie_threshold_percent is not None:  # so that the saved search gives the same ties
        made["tie_threshold_percent"] = case.tie_threshold_percent
    return "specializations", made
