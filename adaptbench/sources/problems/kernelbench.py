"""KernelBench: a file with `Model`, `get_init_inputs` and `get_inputs`. A candidate has `ModelNew`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from adaptbench.errors import is_out_of_memory
from adaptbench.sources.problems.problem import Entrant, Function, Problem, Workload, defined, imported

_WEIGHTS_SEED = 42  # KernelBench's own


class KernelBench(Problem):
    format = "kernelbench"

    def __init__(self, file: Path) -> None:
        self.name, self.files, self.workloads = file.stem, [file], [Workload("")]
        self._makes_on_device = True

    def load(self, folder: Path) -> None:
        import torch

        torch.set_grad_enabled(False)
        self._module = imported(self.files[0])
        self._model, self._init_inputs, self._inputs = (
            defined(self._module, name) for name in ("Model", "get_init_inputs", "get_inputs")
        )

    def reference(self, device: Any) -> Function:
        return self._built(self._model, device)

    def candidate(self, file: Path, folder: Path, device: Any) -> Entrant:
        """KernelBench runs it among the problem's names, so it may use those without defining them."""
        names = {name: value for name, value in vars(self._module).items() if not name.startswith("__")}
        names.pop("ModelNew", None)
        return Entrant(self._built(defined(imported(file, names), "ModelNew"), device))

    def make_inputs(self, workload: Workload, seed: int, device: Any) -> tuple[object, ...]:
        """They are written for the CPU, where gigabytes take seconds. Most can be made anywhere."""
        made = None
        if self._makes_on_device:
            try:
                with device:
                    made = self._inputs()
            except (RuntimeError, TypeError) as error:
                if is_out_of_memory(error):
                    raise
                self._makes_on_device = False
        return tuple(_moved(value, device) for value in (self._inputs() if made is None else made))

    def _built(self, kind: Any, device: Any) -> Function:
        """On the CPU and from one seed, so that both models get the same weights."""
        import torch

        torch.manual_seed(_WEIGHTS_SEED)
        arguments = [_moved(value, device) for value in self._init_inputs()]
        torch.manual_seed(_WEIGHTS_SEED)
        model: Function = kind(*arguments).to(device)
        return model


def _moved(value: Any, device: Any) -> object:
    with suppress(AttributeError):
        return value.to(device)
    return value
