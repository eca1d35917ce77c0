"""One configuration in a race: what its next round is to be, and what its rounds add up to."""

from dataclasses import replace
from statistics import median
from typing import Any

from adaptbench.analysis.pooling import pool
from adaptbench.analysis.standings import FEWEST_ROUNDS, Standing
from adaptbench.record.entry import rates
from adaptbench.workers.messages import Attempt, Item, RaceRound

# A round is a fixed few batches, however noisy: it is the race that decides when there have been enough.
_SCREENING = {
    "min_secs": 0.0,
    "noise_tolerance_percent": 1e6,
    "batch_window_size": 1,
    "min_gpu_ms_per_batch": 0.1,
    "min_launches": 3,
}
# A batch doubles until it holds so many launches' time. That makes eight, which cover the launch cycle.
_FINAL_LAUNCHES, _FINAL_BATCH_MS = 6, (0.1, 1.5)
_FINAL_ON_HOST = {"batch_window_size": 3, "min_gpu_ms_per_batch": 0.3}
_FULL_SPEED = 1.1  # of the reference loop's best time


def screening(*, may_defer: bool) -> RaceRound:
    return RaceRound(0, _SCREENING, may_defer)


class Entrant:
    """Its screening has got it into the finals, and may have been luck, so it counts only until then."""

    def __init__(self, item: Item, screened: Attempt) -> None:
        self.item, self.standing = item, Standing.of(_body(screened))
        self.finals: list[Attempt] = []
        self._screened = screened

    def next_round(self) -> RaceRound:
        number, first = len(self.finals) + 1, _body(self._screened)
        if self.item.settings.given & {*_SCREENING, "launches"}:  # The user has said how long a round is.
            return RaceRound(number, {})
        if first["device"] == "cpu":
            return RaceRound(number, _SCREENING | _FINAL_ON_HOST)
        launch_ms = first["calls"]["ms_per_batch"] / first["calls"]["kernel_calls_per_batch"]
        batch_ms = min(max(_FINAL_LAUNCHES * launch_ms, _FINAL_BATCH_MS[0]), _FINAL_BATCH_MS[1])
        return RaceRound(number, _SCREENING | {"batch_window_size": 2, "min_gpu_ms_per_batch": batch_ms})

    def add(self, attempt: Attempt) -> None:
        self.finals.append(attempt)
        bodies = [_body(attempt) for attempt in self._counted()]
        medians = [body["time_secs"]["median"] for body in bodies]
        self.standing = Standing.of_rounds(medians, self.item.device, _reference_secs(bodies))

    def outcome(self) -> Attempt:
        if not self.finals:
            return self._screened
        counted = self._counted()
        bodies = [_body(attempt) for attempt in counted]
        body = pool(bodies, processes=[attempt.worker for attempt in counted])
        body["first_call_secs"] = _body(self._screened)["first_call_secs"]
        if self.item.device == "cpu":  # A run takes host code's fastest round, but a race would pick luck.
            body["time_secs"] = pool(bodies)["time_secs"]
            body["calls"]["reference_secs"] = _reference_secs(bodies)
            rates(body)
        return replace(self.finals[-1], body=body)

    def _counted(self) -> list[Attempt]:
        """Of host code's rounds, those at the core's full speed. The choice ignores their own times."""
        paces = [_body(attempt)["calls"]["reference_secs"] or 0.0 for attempt in self.finals]
        most = max(_FULL_SPEED * min(paces), sorted(paces)[:FEWEST_ROUNDS][-1])
        return [attempt for attempt, pace in zip(self.finals, paces, strict=True) if pace <= most]


def _reference_secs(bodies: list[Any]) -> float | None:
    return median(body["calls"]["reference_secs"] or 0.0 for body in bodies) or None


def _body(attempt: Attempt) -> Any:
    return attempt.body
