"""The engine in one line."""

from collections.abc import Callable, Mapping
from typing import Any

from adaptbench.api.results import Result
from adaptbench.backends import open_backend
from adaptbench.engine.task import Task
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.record.entry import entry
from adaptbench.settings import Settings, resolve, validate
from adaptbench.suite.benchmark import canonical_device


def measure(
    fn: Callable[..., object],
    *,
    inputs: Callable[[], object] | None = None,
    reset: Callable[..., object] | None = None,
    check: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    backward: bool = False,
    reference: Callable[..., object] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    device: str = "gpu",
    name: str | None = None,
    **settings: Any,
) -> Result:
    """Measure `fn` in this process and return its Result; `.seconds` is the median. It prints nothing.

    The keywords from `inputs` to `atol` are those of `State.run`. Other keywords are
    settings, such as `hot=True`. `device="cpu"` times host code by the host's clock.
    """
    resolved = resolve(validate(settings, whole_run=False))
    task = Task(fn, reset, check, buffers, stream, backward, reference, rtol, atol, inputs)
    with Round(task, open_backend(canonical_device(device), resolved), resolved) as measured:
        measured.run()
    default_name = getattr(fn, "__name__", type(fn).__name__).strip("<>")
    return as_result(measured.record(Counts()), str(name or default_name), resolved)


def as_result(body: Mapping[str, Any], name: str, settings: Settings, index: int = 0) -> Result:
    differences = settings.differences(Settings())
    return Result(entry(body, index=index, name=name, meta={"algo": name}, settings=differences))
