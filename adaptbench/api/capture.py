"""`ab.capture`: what in a step of a PyTorch program is worth a kernel."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from adaptbench.engine.task import Task
from adaptbench.errors import UsageError
from adaptbench.reports.terminal import captured
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.suite.benchmark import canonical_device

if TYPE_CHECKING:
    from adaptbench.capturing.capture import Captured

_TEXT_WIDTH = 100


class Capture:
    """One step, operation by operation. Print it for the table."""

    def __init__(self, found: "Captured", device: str) -> None:
        self._calls, self._device = found.calls, device
        self.record = record = found.record
        self.bound, self.step_secs, self.kernel_secs = (
            record["bound"],
            record["step_secs"],
            record["kernel_secs"],
        )

    def rows(self, by: Literal["op", "module"] = "op") -> list[dict[str, Any]]:
        """By operation or by a module's class, the most time first. Figures are of all calls in one step."""
        if by not in ("op", "module"):
            raise UsageError(f"by must be 'op' or 'module', not {by!r}.")
        return [dict(row) for row in self.record["operations" if by == "op" else "modules"]]

    def save(self, folder: str | os.PathLike[str], *, real_weights: bool = False) -> list[Path]:
        """Write a problem for each operation and module into a new folder, and return their paths."""
        from adaptbench.capturing.saving import save

        return save(self._calls, Path(folder), real_weights=real_weights)

    def __repr__(self) -> str:
        return "\n".join(as_text(captured.lines(self.record, self._device, Screen(_TEXT_WIDTH))))


def capture(step: Callable[[], object], *, device: str = "gpu") -> Capture:
    """Find out where a step of a PyTorch program spends its time.

    The step is called several times, and all but the first call is undone.
    """
    Task(step)  # which refuses what is no plain callable
    if "torch" not in sys.modules:
        raise UsageError("capture looks at PyTorch's operations, but PyTorch has not been imported.")
    from adaptbench.capturing import capture as capturing
    from adaptbench.capturing.undo import Undo

    opened, undo = capturing.open_device(canonical_device(device)), Undo(step)
    step()
    try:
        undo.keep()
        return Capture(capturing.capture(step, opened, undo.put_back), opened.name)
    finally:
        undo.put_back()
