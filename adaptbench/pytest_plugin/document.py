"""From what the tests handed over to the same record that `adaptbench run` writes."""

import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any

import orjson
import pytest

from adaptbench.pytest_plugin.configuration import configured
from adaptbench.pytest_plugin.workers import SHARED, sharing
from adaptbench.record.context import build_context
from adaptbench.record.io.document import assemble
from adaptbench.record.redaction import redacted_entry
from adaptbench.record.run import RunView
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import run_lines
from adaptbench.settings import resolve


def build_run(
    config: pytest.Config,
    parcels: Sequence[str],
    devices: Mapping[str, Set[str | None]],
    *,
    complete: bool,
    host_secs: float,
) -> RunView:
    # By name, so that a test that was run again counts once.
    latest = {item["entry"]["name"]: item for parcel in parcels for item in orjson.loads(parcel)}
    items = sorted(latest.values(), key=lambda item: item["position"])
    _withhold_shared(items, devices)

    context = build_context(
        resolve(configured(config)),
        custom_settings={},
        gpus=list({item["gpu"]["uuid"]: item["gpu"] for item in items if item["gpu"]}.values()),
        algorithms=[item["entry"]["meta"]["algo"] for item in items],
        count=len(items),
        packages={name: version for item in items for name, version in item["packages"].items()},
        folder=config.rootpath,
    )
    # Again, since an xdist worker does not have pytest's arguments in sys.argv.
    entries = (
        (item["kind"], redacted_entry(item["entry"]) | {"index": index}) for index, item in enumerate(items)
    )
    return RunView(assemble(context, entries, complete=complete, host_secs=host_secs))


def summary(run: RunView, width: int, *, workers: int) -> list[str]:
    screen = Screen(max(40, width), sys.stdout.encoding or "utf-8")
    lines = list(run_lines(run, screen))
    if workers > 1 and any(result.device == "cpu" for result in run):
        lines += screen.paragraph(f"Host code was timed while {workers} xdist workers shared the CPU.")
    return as_text(lines)


def _withhold_shared(items: Sequence[dict[str, Any]], devices: Mapping[str, Set[str | None]]) -> None:
    """Only here is it known whether workers that each chose a GPU chose the same one."""
    on_gpu = [item for item in items if item["gpu"] and item["worker"]]
    uuids: dict[str, set[str]] = {}
    for item in on_gpu:
        uuids.setdefault(item["worker"], set()).add(item["gpu"]["uuid"])
    shared = sharing(devices, uuids)
    for item in on_gpu:
        if item["worker"] in shared:
            entry = {key: item["entry"][key] for key in ("index", "name", "meta")}
            item.update(kind="skipped", entry=entry | {"reason": SHARED}, gpu=None)
