"""One benchmark file, as a source."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adaptbench.engine.progress import Listener
from adaptbench.errors import UsageError
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.record.capture_model import CaptureRecord
from adaptbench.record.redaction import redacted_entry
from adaptbench.settings import Settings
from adaptbench.sources.preload import frameworks_imported_first
from adaptbench.suite.discovery import benchmarks_in
from adaptbench.suite.selection import Declared, select
from adaptbench.workers.jobs import Capturing, Case, Failed, Job, Launched, Measured, Outcome, Skipped


@dataclass(frozen=True)
class BenchmarkFile:
    path: Path  # in full, with no links in it
    shown: Path  # as the user wrote it
    settings: Settings  # the run's, which select and build
    built_with: tuple[Path, ...] = ()  # other C++ files of the run, so that all are built side by side

    def preload(self) -> frozenset[str]:
        return frameworks_imported_first(self.path) if self.shown.suffix == ".py" else frozenset()

    def open(self) -> "_OpenFile":
        return _OpenFile(self)


class _OpenFile:
    def __init__(self, file: BenchmarkFile) -> None:
        benchmarks = benchmarks_in(file.path, file.shown, file.settings, file.built_with)
        self._declared, self._by_name = select(benchmarks, file.settings)

    def declared(self) -> list[Declared]:
        return self._declared

    def measure(self, job: Job, listener: Listener, correction: SharedCorrection | None) -> Outcome:
        # These bring NumPy, which had to wait until the file had set its variables.
        from adaptbench.frameworks import dynamo
        from adaptbench.measuring.execute import execute, trace
        from adaptbench.measuring.state import Skip

        case = job.case
        if (found := self._by_name.get(case.name)) is None:
            return Failed(
                "A new worker did not find this specialization. Its file has changed, or its axis values "
                "differ from one process to the next."
            )
        dynamo.reset()  # or earlier shapes would decide what this one compiles
        try:
            if job.kind == "trace":
                return Launched(trace(found.call, case.device, case.settings, case.options))
            body = execute(
                found.call,
                name=case.name,
                device=case.device,
                settings=case.settings,
                options=case.options,
                listener=listener,
                round_settings=job.settings,
                extras=job.extras,
                depth=job.depth,
                seed=job.seed,
                correction=correction,
                is_rehearsal=job.kind == "rehearsal",
            )
        except Skip as skip:
            return Skipped(redacted_entry({"reason": str(skip)})["reason"])
        if body is None:
            return Launched()
        # Only C++ needs this, and one round of a case tells. To ask for its class would import it all.
        function = found.benchmark.function
        if hasattr(function, "check_leftovers") and job.depth != "none":
            function.check_leftovers(body)
        if job.capture:
            body["capture"] = _captured(found.call, case, job.capture)
        card = body["telemetry"]
        return Measured(
            body["time_secs"]["median"], body, card["warming_secs"] + card["cooling_secs"] if card else 0.0
        )


def _captured(benchmark: Callable[..., object], case: Case, wanted: Capturing) -> CaptureRecord:
    if "torch" not in sys.modules:
        raise UsageError("capture looks at PyTorch's operations, but the benchmark has not imported PyTorch.")
    from adaptbench.capturing import capture, saving
    from adaptbench.measuring.execute import with_callable

    def take_apart(bound: Any) -> CaptureRecord:
        before = bound.reset or int
        for _ in range(2):
            before()
            bound.launch()
        found = capture.capture(bound.launch, capture.open_device(case.device), before)
        if wanted.folder is not None:
            saving.save(found.calls, Path(wanted.folder), real_weights=wanted.real_weights)
        return found.record

    return with_callable(benchmark, case.device, case.settings, case.options, take_apart)
