"""From a problem and its candidates to the cases that will be measured."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import to_builtins

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.context_model import ProblemRecord
from adaptbench.record.judged import REFERENCE
from adaptbench.record.naming import specialization_name, unique
from adaptbench.record.sources import digest_of, project_root
from adaptbench.settings import JUDGING_TIMEOUT_SECS, Settings
from adaptbench.sources.judging.roles import Role
from adaptbench.sources.problems import read_problem
from adaptbench.sources.problems.problem import Problem
from adaptbench.suite.axes import SWEEP_LIMIT
from adaptbench.workers.jobs import Case


class Plan:
    def __init__(self, path: Path, device: str, settings: Settings) -> None:
        self.problem: Problem = read_problem(Path(os.path.abspath(path)) if os.path.exists(path) else path)
        self.source, self._device = Role(Path(os.path.abspath(path))), device
        # The referee gives every call new values, so there is nothing to restore.
        settings = replace(settings, restore=False)
        is_given = "timeout_secs" in settings.given
        self._settings = settings if is_given else replace(settings, timeout_secs=JUDGING_TIMEOUT_SECS)
        timed = {n: w.label for n, w in enumerate(self.problem.workloads) if w.is_timed}
        self._workloads = {n: label for n, label in timed.items() if re.search(settings.filter or "", label)}
        if not self._workloads:
            raise UsageError(
                f"--filter {settings.filter!r} matches no workload. One is {next(iter(timed.values()))!r}."
            )

    def candidates(self, paths: Sequence[Path]) -> dict[str, Path]:
        """By name, which is a file's without its suffix."""
        own = {file.resolve() for file in self.problem.files}
        files = list(dict.fromkeys(file for path in paths for file in self._files_in(path, own)))
        if (len(files) + 1) * len(self._workloads) > SWEEP_LIMIT:
            raise UsageError(
                f"Candidates times workloads may be {SWEEP_LIMIT:,} at most. Judge them in parts."
            )
        stems = [file.stem for file in files]
        clashing = {stem for stem, name in zip(stems, unique(stems), strict=True) if stem != name}
        names = [f"{file.parent.name}/{file.stem}" if file.stem in clashing else file.stem for file in files]
        return dict(zip(unique([REFERENCE, *names])[1:], files, strict=True))

    def cases(self, candidates: dict[str, Path | None]) -> list[Case]:
        """The reference has no file."""
        cases: list[Case] = []
        for candidate, file in candidates.items():
            for place, (workload, label) in enumerate(self._workloads.items()):
                labels = {"candidate": candidate} | ({"workload": label} if label else {})
                own = self.problem.workloads[workload]
                is_warmed = bool(own.warmth) and self._device == "gpu"
                case = Case(
                    self.source,
                    index=len(cases),
                    name=specialization_name(self.problem.name, labels),
                    meta={"algo": self.problem.name, **labels},
                    device=self._device,
                    settings=self._settings.with_given(cache="hot", hot=True)
                    if is_warmed
                    else self._settings,
                    baseline=specialization_name(self.problem.name, labels | {"candidate": REFERENCE}),
                    options={
                        "file": file and str(file),
                        "workload": workload,
                        "with_tests": not place,
                        "calls": own.calls,
                    },
                )
                cases.append(case)
        return cases

    def record(self, candidates: dict[str, Path]) -> ProblemRecord:
        problem = self.problem
        names = {name: problem.solution_name(file) for name, file in candidates.items()}
        return {
            "name": problem.name,
            "format": problem.format,
            "workloads": {
                label: to_builtins(problem.workloads[n].given) for n, label in self._workloads.items()
            },
            "solutions": {name: own for name, own in names.items() if own},
        }

    def digests(self, candidates: dict[str, Path]) -> dict[str, str | None]:
        files = (
            file for file in (*self.problem.files, *candidates.values()) if file.suffix != ".safetensors"
        )
        root = project_root()
        return {os.path.relpath(file.resolve(), root): found for file in files if (found := digest_of(file))}

    def _files_in(self, path: Path, own: set[Path]) -> Iterator[Path]:
        if os.path.isdir(path):
            files = [file for file in self.problem.candidates_in(path) if file.resolve() not in own]
            if not files:
                raise UsageError(f"The folder {path} has no candidates for {self.problem.name}.")
            yield from (Path(os.path.abspath(file)) for file in files)
        elif os.path.isfile(path):
            if path.suffix not in (".py", *[".json"] * (self.problem.format == "trace")):
                raise UsageError(f"{path} is no candidate for {self.problem.name}: that is a Python file.")
            yield Path(os.path.abspath(path))
        else:
            near = map(str, path.parent.glob("*") if os.path.isdir(path.parent) else ())
            raise UsageError(f"{path}: no such file or folder.{did_you_mean(str(path), near)}")
