"""GPU MODE: a `task.yml` that lists files, tests and benchmarks. A candidate has `custom_kernel`."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from adaptbench.errors import UsageError
from adaptbench.record.naming import unique
from adaptbench.sources.problems.problem import (
    Entrant,
    Function,
    Problem,
    Workload,
    defined,
    imported,
    label_of,
    lay_out,
    read_bytes,
    reading,
)

_SUBMISSION = "@SUBMISSION@"


class _File(msgspec.Struct):
    name: str
    source: str


class _Task(msgspec.Struct):
    files: list[_File]
    benchmarks: list[dict[str, Any]]
    tests: list[dict[str, Any]] = []
    lang: str = "py"
    multi_gpu: bool = False


class GpuMode(Problem):
    format = "gpumode"

    def __init__(self, file: Path) -> None:
        with reading(file):
            task = msgspec.yaml.decode(read_bytes(file), type=_Task)
        if task.multi_gpu or task.lang != "py" or not task.benchmarks:
            raise UsageError(
                f"{file}: only a task in Python, for one GPU and with benchmarks, can be judged."
            )
        sources = {each.name: file.parent / each.source for each in task.files if each.source != _SUBMISSION}
        if "reference.py" not in sources:
            raise UsageError(f"{file} lists no reference.py among its files.")
        self.name, self.files = file.resolve().parent.name, [file, *sources.values()]
        self._contents = {name: read_bytes(source) for name, source in sources.items()}
        cases = [*task.benchmarks, *task.tests]
        labels = unique(label_of({k: v for k, v in case.items() if k != "seed"}) for case in cases)
        self.workloads = [
            Workload(label, case, is_timed=place < len(task.benchmarks))
            for place, (label, case) in enumerate(zip(labels, cases, strict=True))
        ]

    def load(self, folder: Path) -> None:
        lay_out(folder, self._contents)
        sys.path.insert(0, str(folder))
        module = import_module("reference")
        self._generate, self._kernel, self._check = (
            defined(module, name) for name in ("generate_input", "ref_kernel", "check_implementation")
        )

    def reference(self, device: Any) -> Function:
        function: Function = self._kernel
        return function

    def candidate(self, file: Path, folder: Path, device: Any) -> Entrant:
        return Entrant(defined(imported(file), "custom_kernel"))

    def make_inputs(self, workload: Workload, seed: int, device: Any) -> tuple[object, ...]:
        return (self._generate(**workload.given | {key: seed for key in workload.given if key == "seed"}),)

    @property
    def own_check(self) -> Callable[[tuple[object, ...], object], str]:
        def complaint(arguments: tuple[object, ...], output: object) -> str:
            """Tasks answer with a truth and a message, or with a message that is empty for a pass."""
            answer = self._check(*arguments, output)
            passes, words = answer if isinstance(answer, tuple) else (not answer, answer)
            if isinstance(answer, bool):
                passes, words = answer, ""
            return "" if passes else f"the task's check_implementation refuses it: {words}".rstrip(": ")

        return complaint
