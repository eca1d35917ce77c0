"""A stand-in for `triton.testing.do_bench`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from adaptbench.timers import stand_ins
from adaptbench.timers.timing import Timer

_timer = Timer()  # One for the process, so that an autotuner's trials share their correction.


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
    return stand_ins.do_bench(_timer, dict(locals()))
