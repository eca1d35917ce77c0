"""One specialization's rounds so far, and whether another is worth what it would cost.

A round is the benchmark's set-up and a measurement. More samples cannot reveal the spread that is fixed by
the buffers' place, the process and the moment; more rounds can.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from adaptbench.analysis.pooling import pool, reference_secs
from adaptbench.record.sources import joined
from adaptbench.workers.messages import Attempt, Item

ROUNDS = 8  # for a specialization that is cheap
PROCESSES = 4  # that they are shared among, where processes are cheap
# The later rounds may take as long as the first did, within these bounds.
LEAST_ALLOWANCE_SECS = 0.5
MOST_ALLOWANCE_SECS = 3.0

# After a first round longer than this, no second is tried to learn whether its cost comes only once.
_LONGEST_TRIAL_SECS = 30.0
_LATER_SHARE = 0.5  # of the first round's measuring, that a later round takes
_LEAST_CALLS = 10  # in a round, warm-up included
_WAITS = ("settling_secs", "warming_secs", "cooling_secs")


@dataclass(eq=False)
class Rounds:
    item: Item
    passed: list[Attempt] = field(default_factory=list)
    setback: Attempt | None = None  # a later round that failed or skipped
    _warnings: list[dict[str, str]] = field(default_factory=list)

    def wants_another(self) -> bool:
        first, last = self.passed[0], self.passed[-1]
        # The ranks of a collective must all make the same calls.
        if self.item.settings.launches is not None or len(self.passed) >= ROUNDS:
            return False
        if last.left_behind and (self.item.settings.in_process or not last.needs_restart):  # It stays there.
            return False
        if warm := [attempt.secs for attempt in self._warm()]:
            allowance = min(max(first.secs, LEAST_ALLOWANCE_SECS), MOST_ALLOWANCE_SECS)
            # By the quickest, so that one stall does not end them; but stalls do count in the end.
            return len(self.passed) * min(warm) <= allowance and sum(warm) <= 2 * allowance
        if last is not first:
            return last.secs <= MOST_ALLOWANCE_SECS
        # The first also compiled and loaded libraries. Only a second tells that from a costly set-up.
        return first.secs <= _LONGEST_TRIAL_SECS and self._certain_secs() <= LEAST_ALLOWANCE_SECS

    def bodies(self) -> list[Any]:
        return [_body(attempt) for attempt in self.passed]

    def fastest(self) -> Any:
        return min(self.bodies(), key=lambda body: body["time_secs"]["median"])

    def reference_secs(self) -> float | None:
        """Only host code has one."""
        return reference_secs(self.bodies())

    def can_wait(self) -> bool:
        """Whether rounds are cheap and harmless enough to be taken by the dozen."""
        s, last = self.item.settings, self.passed[-1]
        if s.launches is not None or self.setback or last.left_behind or last.needs_restart:
            return False
        # A busy host can cause a noise timeout, which a later round cuts short unless it was asked for.
        certain_secs = self._certain_secs(may_time_out="noise_timeout_secs" in s.given)
        return max(certain_secs, min(map(_untimed_secs, self.passed))) <= LEAST_ALLOWANCE_SECS

    def keep_if_better(self, attempt: Attempt) -> None:
        """Host code's figure is its fastest round's, so hundreds of slow ones would only swell the file."""
        fastest = self.fastest()["time_secs"]["median"]
        body, least = _body(attempt), self.reference_secs()
        if body["time_secs"]["median"] < fastest or body["calls"]["reference_secs"] < least:
            self.passed.append(attempt)

    def next_secs(self) -> float:
        """What another round would cost in the same process. Until one has run, a guess on the low side."""
        if warm := self._warm():
            return min(attempt.secs for attempt in warm)
        last = self.passed[-1]
        return (last.secs - _untimed_secs(last)) * (_LATER_SHARE if len(self.passed) == 1 else 1)

    def moving_secs(self) -> float:
        """What its next round would cost more in a new process, where it compiles and loads once again."""
        latest_cold = next(a for a in self.passed if a.worker == self.passed[-1].worker)
        return max(0.0, _untimed_secs(latest_cold) - min(map(_untimed_secs, self._warm()), default=0.0))

    def warn_of_failure(self, failed: Attempt) -> None:
        self._warnings.append(
            {
                "code": "failed_round",
                "message": f"Round {len(self.passed) + 1} failed, and again in a fresh process "
                f"({failed.cause}). The figure is that of the rounds before it. --repeat 5 fails on such an "
                "error and gives its traceback.",
            }
        )

    def pooled(self) -> Attempt:
        body = _body(self.passed[0])
        if len(self.passed) > 1:
            # Under --repeat each is a whole measurement in a process of its own.
            processes = None if self.item.settings.repeat else [attempt.worker for attempt in self.passed]
            body = pool(self.bodies(), processes=processes)
        body = body | {"warnings": body["warnings"] + self._warnings}
        packages = {name: version for a in self.passed for name, version in a.packages.items()}
        sources = joined(*(attempt.sources for attempt in self.passed))
        return replace(self.passed[0], body=body, packages=packages, sources=sources)

    def _warm(self) -> list[Attempt]:
        """The rounds that were not its first in their process."""
        return [now for before, now in pairwise(self.passed) if now.worker == before.worker]

    def _certain_secs(self, *, may_time_out: bool = True) -> float:
        """What the first round spent that any other would too."""
        s, body = self.item.settings, _body(self.passed[0])
        waits = sum((body["telemetry"] or {}).get(name) or 0.0 for name in _WAITS)
        calls = max(_LEAST_CALLS, s.min_launches + (s.warmup_launches or 0))
        least_secs = s.noise_timeout_secs if may_time_out and body["noise_timeout"] else s.min_secs
        measuring: float = max(least_secs, calls * body["time_secs"]["median"])
        return measuring + s.warmup_secs + s.cooldown_secs + float(waits)


def _body(attempt: Attempt) -> Any:
    assert attempt.body is not None
    return attempt.body


def _untimed_secs(attempt: Attempt) -> float:
    """The set-up and the first call: a round but for its measuring, which is longer in the first."""
    body = _body(attempt)
    return float(attempt.secs - body["elapsed_secs"]["host"] + (body.get("first_call_secs") or 0.0))
