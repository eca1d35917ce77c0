"""Decides how long the gate may wait, and what it means when a gate gave up."""

import os

from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_time

# Beyond the time that a call should need. It is short while probing, where a gate that gives up costs one
# more call. Later that costs a batch, so it must outlast a time slice of the host's scheduler.
_PROBING_PATIENCE_SECS, _PATIENCE_SECS = 2e-3, 20e-3
# A hiccup of the host can pass for a wait, but hardly three, each this many times as long as the last.
_WAITS_TO_BE_SURE, _PATIENCE_GROWTH = 3, 3
_WATCHDOG_SECS = 1.5  # a display's watchdog ends kernels at about 2 s
_MODULE_LOAD_SECS = 0.05
_CONSEQUENCE = "It was measured with the gate off, so the figure may include host time."


class StallJudge:
    """Tells a callable that waits for the blocked GPU from one that is only slow on the host."""

    def __init__(self, timeout_secs: float, has_watchdog: bool) -> None:
        self.probing = False
        self.host_secs = 0.0  # of one call with the stream open
        self.whole_secs = 0.0  # of that call and its work
        self._longest_secs = min(timeout_secs, _WATCHDOG_SECS) if has_watchdog else timeout_secs
        self.forget()

    def forget(self) -> None:
        self.stalls = self._waits = 0
        self._slowest_host_secs = 0.0

    def limit_secs(self, span: int) -> float:
        expected = max(1.5 * self.host_secs * span, 2 * self._slowest_host_secs)
        patience = _PROBING_PATIENCE_SECS if self.probing else _PATIENCE_SECS
        return min(patience * _PATIENCE_GROWTH**self._waits + expected, self._longest_secs)

    def judge(self, span: int, overrun_secs: float | None, why_no_relay: str) -> ResultWarning | None:
        """After a gate gave up, and the callable returned `overrun_secs` later. None means try again.

        A callable that was waiting for the GPU returns as soon as the gate gives up. Slow host code returns
        whenever it is done.
        """
        limit, prompt = self.limit_secs(span), (overrun_secs or 0.0) <= self._prompt_secs(span)
        self.stalls += 1
        if limit >= self._longest_secs and (self.host_secs >= limit or not prompt):
            return _fallback(
                f"A call kept the host busy for longer than the {format_time(limit)} that the gate may wait. "
                f"{_CONSEQUENCE} Raise --stream-blocking-timeout-secs."
            )
        if not prompt:
            self._slowest_host_secs = limit + (overrun_secs or 0.0)
            return None
        self._waits += 1
        if self._waits < _WAITS_TO_BE_SURE:
            return None
        if overrun_secs is None:
            return blocking_launches()
        return _fallback(
            f"The callable waited for the GPU until the gate gave up after {format_time(limit)}. "
            f"{why_no_relay} {_CONSEQUENCE} Remove the wait, or accept it with --sync."
        )

    def _prompt_secs(self, span: int) -> float:
        return 1.5 * self.whole_secs * span + _MODULE_LOAD_SECS


def launches_block_by_request() -> bool:
    return os.environ.get("CUDA_LAUNCH_BLOCKING", "0").strip() not in ("", "0")


def blocking_launches() -> ResultWarning:
    return _fallback(
        "Every launch waits for its kernel, as under CUDA_LAUNCH_BLOCKING=1 or a profiler. "
        f"{_CONSEQUENCE} Run without those for a true figure; with a profiler, use --profile."
    )


def _fallback(message: str) -> ResultWarning:
    return ResultWarning("sync_fallback", message)
