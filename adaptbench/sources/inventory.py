"""From a request to what there is to measure. Users' files are imported by a worker, each by itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from adaptbench.builtin import GPU_SUITE, HOST_SUITE
from adaptbench.errors import AdaptbenchError, NoGpuError, UsageError
from adaptbench.record.context_model import GpuRecord, ProblemRecord
from adaptbench.record.judged import REFERENCE
from adaptbench.record.sources import joined
from adaptbench.settings import Settings
from adaptbench.sources.file import BenchmarkFile
from adaptbench.sources.judging.plan import Plan
from adaptbench.sources.judging.roles import Role
from adaptbench.sources.plan import plan
from adaptbench.sources.request import Request
from adaptbench.sources.scripts import is_script
from adaptbench.suite.discovery import files_in
from adaptbench.suite.options import Options
from adaptbench.suite.selection import Declared
from adaptbench.workers.jobs import Case, LoadedCode, Source
from adaptbench.workers.messages import Opened

FOR_HOST_CODE = ' To time host code, give it device="cpu", or .device("cpu") in C++. --filter leaves it out.'
_OR_A_SCRIPT = ", or run a script that has another timer by adaptbench script"
_SHARED_PROCESS = (
    "These files share one process, so what one sets on import holds for all. Name one to avoid that."
)


class Importer(Protocol):
    """The part of a worker that a plan needs."""

    def describe(self, source: Source, settings: Settings) -> Opened: ...

    def survey(self, source: Source, settings: list[Settings]) -> list[GpuRecord]: ...


@dataclass(frozen=True)
class Inventory:
    cases: list[Case]
    custom_settings: Options
    code: LoadedCode
    note: str | None = None  # for the user, before anything is measured
    problem: ProblemRecord | None = None


def take_inventory(worker: Importer, request: Request) -> Inventory:
    settings = request.settings
    if request.judged_on:
        judged = Plan(request.paths[0], request.judged_on, settings)
        return inventory_to_judge(worker, judged, judged.candidates(request.paths[1:]), settings)
    paths, note = (request.paths, None) if request.paths else _built_in(worker)
    # Every path is checked before any is imported.
    groups = {path: {file.resolve(): file for file in files_in(path)} for path in paths}
    for path in (path for path in paths if is_script(path, surely=True)):
        raise UsageError(
            f"{path} declares no benchmark of ours. To time its calls, use adaptbench script {path}. "
            "If it does declare some, import adaptbench in it."
        )
    files = {file: shown for group in groups.values() for file, shown in group.items()}
    if len(files) > 1 and (settings.in_process or settings.profile):
        note = _SHARED_PROCESS
    cpp = [file for file, shown in files.items() if shown.suffix == ".cu"]
    sources = {
        file: BenchmarkFile(file, shown, settings, tuple(cpp[1:]) if [file] == cpp[:1] else ())
        for file, shown in files.items()
    }
    opened = {file: worker.describe(source, settings) for file, source in sources.items()}
    for path, group in groups.items():
        if not any(opened[file].declared for file in group):
            is_python = any(shown.suffix == ".py" for shown in group.values())
            how = "@adaptbench.benchmark" if is_python else "ADAPTBENCH(function)"
            raise UsageError(f"{path} has no benchmarks. Declare one with {how}{_OR_A_SCRIPT * is_python}.")
    # A benchmark that one file imports from another of the run stays with its own, and with what that sets.
    declared: dict[Source, list[Declared]] = {
        sources[file]: [b for b in found.declared if Path(b.home) == file or Path(b.home) not in files]
        for file, found in opened.items()
    }
    cases, custom_settings = plan(declared, request)
    loaded = [found.code for found in opened.values()]
    code = LoadedCode(
        {name: version for part in loaded for name, version in part.packages.items()},
        [build for part in loaded for build in part.builds],
        joined(*(part.sources for part in loaded)),
    )
    return Inventory(cases, custom_settings, code, note)


def inventory_to_judge(
    worker: Importer, judged: Plan, candidates: dict[str, Path], settings: Settings
) -> Inventory:
    code = LoadedCode(worker.describe(judged.source, settings).code.packages, [], judged.digests(candidates))
    return Inventory(
        judged.cases({REFERENCE: None} | candidates), {}, code, problem=judged.record(candidates)
    )


def needed_gpus(worker: Importer, cases: list[Case], settings: Settings) -> list[GpuRecord]:
    """The visible GPUs, if the cases need one. Raises if there is none, or it cannot serve their settings."""
    on_gpu = [case for case in cases if case.device == "gpu"]
    if not on_gpu and not (cases and settings.lock_clocks and not settings.dry):
        return []
    source = (on_gpu or cases)[0].source
    try:
        gpus = worker.survey(source, [])
    except AdaptbenchError as error:
        if settings.dry:
            return []
        who = f"The benchmark {on_gpu[0].meta['algo']}" if on_gpu else "--lock-clocks"
        if isinstance(source, Role):
            raise NoGpuError(f"{str(error).rstrip('.')}. To judge on the host, add --device cpu.") from None
        raise NoGpuError(
            f"{who} needs a GPU. {str(error).rstrip('.')}.{FOR_HOST_CODE * bool(on_gpu)}"
        ) from None
    if on_gpu and not settings.dry:
        worker.survey(source, list(dict.fromkeys(case.settings for case in on_gpu)))
    return gpus


def _built_in(worker: Importer) -> tuple[list[Path], str | None]:
    """The GPU's suite, or else the host's and the reason."""
    try:
        worker.survey(BenchmarkFile(GPU_SUITE.resolve(), GPU_SUITE, Settings()), [])
    except AdaptbenchError as error:
        return [HOST_SUITE], f"{' '.join(str(error).split()).rstrip('.')}. Using the built-in host suite."
    return [GPU_SUITE], None
