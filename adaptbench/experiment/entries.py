"""From what the workers answered to the parts of a run's record, for `run` and `diff` alike."""

import os
from pathlib import Path
from typing import Any

from adaptbench.record.context import build_context
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.entry import entry
from adaptbench.record.model import Identity, Kind
from adaptbench.record.redaction import redacted_entry
from adaptbench.settings import Settings
from adaptbench.workers.messages import Attempt, Gpu, Inventory, Item


def context_of(settings: Settings, planned: Inventory, gpus: list[Gpu], folder: Path | None) -> ContextRecord:
    return build_context(
        settings,
        custom_settings=planned.custom_settings,
        gpus=gpus,
        algorithms=(item.meta["algo"] for item in planned.specializations),
        count=len(planned.specializations),
        packages=planned.packages,
        builds=planned.builds,
        sources=planned.sources,
        folder=folder,
    )


def repository_of(paths: list[Path]) -> Path | None:
    """The repository that is recorded is the first path's; for the built-in suite, the current folder's."""
    return None if not paths else paths[0] if os.path.isdir(paths[0]) else paths[0].parent


def entry_of(item: Item, attempt: Attempt, run_settings: Settings) -> tuple[Kind, Any]:
    kind, made = _entry_of(item, attempt, run_settings)
    return kind, redacted_entry(made)


def _entry_of(item: Item, attempt: Attempt, run_settings: Settings) -> tuple[Kind, Any]:
    if attempt.error is not None:
        return "failures", {**identity(item), "error": attempt.error, "traceback": attempt.traceback}
    if attempt.body is None:
        return "skipped", {**identity(item), "reason": attempt.skip_reason}
    settings = item.settings.differences(run_settings)
    return "specializations", entry(
        attempt.body, **identity(item), tags=item.tags, baseline=item.baseline, settings=settings
    )


def identity(item: Item) -> Identity:
    return {"index": item.index, "name": item.name, "meta": item.meta}
