"""A stand-in for `triton.testing.do_bench`."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from adaptbench import parsers
from adaptbench.analysis import samples as stats
from adaptbench.backends import open_backend
from adaptbench.engine.diagnoses import diagnose
from adaptbench.engine.task import Task
from adaptbench.measuring.round import Round
from adaptbench.settings import resolve

_SUMMARIES: dict[str, Callable[[stats.Floats], Any]] = {
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
}


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """Time `fn` on the GPU, in milliseconds, with the arguments and return shapes of Triton's `do_bench`.

    `rep` is the most milliseconds to spend on timing; it stops sooner once the timings are steady. `warmup`
    is accepted but not waited out, since the clock is checked instead. What would be a warning in a Result
    is a RuntimeWarning here, except that using up `rep` is none.
    """
    parsers.parse("warmup", parsers.number(0), warmup)
    parsers.parse("return_mode", parsers.choice(*_SUMMARIES, "median", "all"), return_mode)
    shares = (
        None
        if quantiles is None
        else [parsers.parse("quantiles", parsers.number(0, 1), q) for q in quantiles]
    )
    settings = resolve({"noise_timeout_secs": parsers.parse("rep", parsers.number(0), rep) / 1e3})
    tensors = [] if grad_to_none is None else list(grad_to_none)

    def drop_gradients() -> None:
        for tensor in tensors:
            tensor.grad = None

    task = Task(fn, drop_gradients if tensors else None)
    with Round(task, open_backend("gpu", settings), settings.brief(), extras=False) as measured:
        measured.run()
    figure = measured.executor.summary()
    for warning in diagnose(measured.executor, figure):
        if warning.code != "noise_timeout":
            warnings.warn(str(warning), RuntimeWarning, stacklevel=2)

    millis = figure.samples * 1e3
    if shares is not None:
        values = stats.quantiles(millis, shares, 1e3 * figure.tick)
        return values[0] if len(values) == 1 else values
    if return_mode == "all":
        return [float(value) for value in millis]
    return 1e3 * figure.median if return_mode == "median" else float(_SUMMARIES[return_mode](millis))
