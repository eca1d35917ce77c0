"""The warm-up: launches with the stream open, so that compilation and module loading happen here."""

from collections.abc import Callable

from adaptbench.engine.protocols import Clock, Timer, Untimed
from adaptbench.settings import Settings

# The third call is where torch.compile's CUDA graphs and the like finish their own preparations.
_LAUNCHES = 3
_SLOW_SECS = 0.05
_LONGEST_BURST_SECS = 0.1


def warm_up(
    timer: Timer,
    settings: Settings,
    clock: Clock,
    after_call: Callable[[int], bool] = lambda number: False,
    excuses: Callable[[int, Exception], bool] = lambda number, error: False,
) -> float:
    """Returns how long the first call took.

    `after_call` says whether it needs one more, and `excuses` whether a call was right to raise.
    """

    def call(number: int) -> Untimed | None:
        try:
            return timer.run_untimed(1)
        except Exception as error:
            if not excuses(number, error):
                raise
        return None

    first = call(1) or timer.run_untimed(1)
    is_wanted = after_call(1)
    started = clock.now()
    # With a fixed number of launches, every rank of a collective must make the same number of calls.
    adaptive = settings.warmup_launches is None and settings.launches is None
    # A first call that went almost all on the GPU compiled nothing, and has warmed up all that there is.
    enough = (
        adaptive
        and not is_wanted
        and first.whole_secs - first.host_secs > max(_SLOW_SECS, 0.9 * first.whole_secs)
    )
    launches, number = 1 if enough else settings.warmup_launches or _LAUNCHES, 1
    while number < launches or (is_wanted and settings.launches is None):
        number += 1
        call(number)
        is_wanted = after_call(number)
        if adaptive and clock.now() - started > _SLOW_SECS:
            launches = number
    keep_busy(timer, clock, settings.warmup_secs - (clock.now() - started))
    return first.whole_secs


def keep_busy(timer: Timer, clock: Clock, secs: float) -> None:
    """Launch back to back for about `secs`."""
    deadline, launches = clock.now() + secs, 1
    while (before := clock.now()) < deadline:
        timer.run_untimed(launches)
        if clock.now() - before < min(_LONGEST_BURST_SECS, secs / 10) / 2:
            launches *= 2
