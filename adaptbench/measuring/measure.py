"""The engine in one line."""

from collections.abc import Callable, Mapping
from typing import Any

from adaptbench.engine.task import Task
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.session import body_of, open_card, open_executor
from adaptbench.record.entry import entry
from adaptbench.record.result import Result
from adaptbench.settings import Settings, resolve, validate
from adaptbench.suite.benchmark import canonical_device


def measure(
    fn: Callable[..., object],
    *,
    reset: Callable[..., object] | None = None,
    check: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    device: str = "gpu",
    name: str | None = None,
    **settings: Any,
) -> Result:
    """Measure `fn` in this process and return its Result; `.seconds` is the median. It prints nothing.

    `reset`, `check`, `buffers` and `stream` are those of `State.run`. Other keywords are settings, such as
    `hot=True`. `device="cpu"` times host code by the host's clock.
    """
    resolved = resolve(validate(settings, whole_run=False))
    task = Task(fn, reset, check, buffers, stream)
    card = open_card(canonical_device(device), resolved)
    with open_executor(task, card, resolved) as executor:
        executor.run()
    default_name = getattr(fn, "__name__", type(fn).__name__).strip("<>")
    return as_result(body_of(executor, card, Counts()), str(name or default_name), resolved)


def as_result(body: Mapping[str, Any], name: str, settings: Settings, index: int = 0) -> Result:
    differences = settings.differences(Settings())
    return Result(entry(body, index=index, name=name, meta={"algo": name}, settings=differences))
