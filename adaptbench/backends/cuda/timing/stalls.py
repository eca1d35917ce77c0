"""Decides how long the gate may wait, and what it means when a gate gave up."""

import os

from adaptbench.record.warning import ResultWarning
from adaptbench.units import format_time

# Short while probing, where a callable that always waits is found. Later it is as long as a second allows,
# so that a late compilation still ends, and stalls, inside it.
_PROBING_PATIENCE_SECS, _PATIENCE_SECS = 0.3, 0.85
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
        self._slowest_host_secs = 0.0

    def limit_secs(self, span: int) -> float:
        expected = max(1.5 * self.host_secs * span, 2 * self._slowest_host_secs)
        patience = _PROBING_PATIENCE_SECS if self.probing else _PATIENCE_SECS
        return min(patience + expected, self._longest_secs)

    def judge(self, span: int, overrun_secs: float) -> ResultWarning | None:
        """After a gate gave up, and the callable returned `overrun_secs` later. None means try again.

        A callable that was waiting for the GPU returns as soon as the gate gives up. Slow host code returns
        whenever it is done.
        """
        limit = self.limit_secs(span)
        if limit >= self._longest_secs and (
            self.host_secs >= limit or overrun_secs > self._prompt_secs(span)
        ):
            return _fallback(
                f"A call kept the host busy for longer than the {format_time(limit)} that the gate may wait. "
                f"{_CONSEQUENCE} Raise --stream-blocking-timeout-secs."
            )
        if overrun_secs <= self._prompt_secs(span):
            return _fallback(
                f"The callable waited for the GPU until the gate gave up after {format_time(limit)}. It "
                "synchronizes (.item(), a free, a copy to pageable memory), loads a new kernel, or queues "
                f"about a thousand launches. {_CONSEQUENCE} Remove the wait, or accept it with --sync."
            )
        self._slowest_host_secs = limit + overrun_secs
        return None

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
