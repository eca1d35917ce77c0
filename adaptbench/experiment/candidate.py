"""One configuration in a search: what its next round is to be, and what its rounds say of it."""

from dataclasses import replace
from functools import cached_property
from itertools import compress
from statistics import median
from typing import Any

from adaptbench.analysis.spread import which_count
from adaptbench.analysis.standings import FEWEST_ROUNDS, Standing
from adaptbench.experiment.history import Rounds, quickest, with_doubts
from adaptbench.record.likeness import Basis
from adaptbench.settings import Settings
from adaptbench.workers.jobs import Case, Measured

# A round is a fixed few batches, however noisy: it is the search that decides when there have been enough.
_SCREENING: dict[str, Any] = {
    "min_secs": 0.0,
    "noise_tolerance_percent": 1e6,
    "batch_window_size": 1,
    "min_gpu_ms_per_batch": 0.1,
    "min_launches": 3,
}
# A second screening need only show that the first was not disturbed, and all is compiled by then.
_SECOND_ON_GPU = {"warmup_launches": 1, "min_launches": 1, "min_gpu_ms_per_batch": 1e-6}
# A batch doubles until it holds so many launches' time. That makes eight, which cover the launch cycle.
_FINAL_LAUNCHES, _FINAL_BATCH_MS = 6, (0.1, 1.5)
_FINAL_ON_HOST = {"batch_window_size": 3, "min_gpu_ms_per_batch": 0.3}
# Accumulation and batching rarely have longer cycles. The time keeps it cheap beside the rest of a search.
_LONG_ROUND_LAUNCHES, _LONG_ROUND_SECS = 32, 0.02


def screening_settings(case: Case, *, is_second: bool = False) -> Settings:
    changes = _SCREENING | (_SECOND_ON_GPU if is_second and case.device == "gpu" else {})
    if "warmup_launches" in case.settings.given:
        changes["warmup_launches"] = case.settings.warmup_launches
    return case.settings.with_given(**changes).brief()


class Candidate:
    """Make it after its first screening, and call `update` after each later round."""

    standing: Standing  # by its finals, or until it has had one, by its quicker screening
    at_best: Standing  # were its slowest round disturbed. Only this may put it out.
    basis: Basis  # as its entry will have it

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds
        self.was_looped = False  # whether a round has been asked to time it in a plain loop
        self.update()

    @property
    def had_one_look(self) -> bool:
        """One round may have been disturbed by any amount, so it never puts a configuration out."""
        return len(self.rounds.measured) == 1

    @property
    def costs(self) -> dict[str, Any]:
        """Enough of a record to tell how it would do in a plain loop. A disturbed host only adds time."""
        launches = [secs for measured in self.rounds.measured if (secs := measured.body["host_secs"])]
        return {
            "time_secs": {"median": self.standing.secs},
            "host_secs": min(launches, default=None),
            "loop_secs": None,
        }

    def update(self) -> None:
        screenings, finals = self.rounds.of_kind("screening"), self.rounds.of_kind("final")
        self.finals = len(finals)
        body = quickest([measured.body for measured in screenings])
        screening = next(measured for measured in screenings if measured.body is body)
        self.standing = self.at_best = Standing.of(body)
        # One round without the gate is enough for the pooled figure to count as without it.
        telling = min(finals or [screening], key=lambda measured: measured.body["method"]["gated"])
        self.basis = Basis.of(with_doubts(telling.body, [measured.body for measured in self.rounds.measured]))
        if finals:
            finals = list(compress(finals, which_count([measured.body for measured in finals])))
            self.standing = self._of(finals)
        if len(finals) >= FEWEST_ROUNDS:
            self.at_best = self.standing
        elif finals:
            kept = sorted([screening, *finals], key=_secs)[:-1]
            if any(measured is final for measured in kept for final in finals):
                self.at_best = self._of(kept)

    def next_settings(self, *, leads: bool) -> Settings:
        """A leader gets one round that is long enough to meet a heavy call, in case its calls are uneven."""
        settings = self.final_settings
        if not leads or not self.finals or "min_launches" in self.rounds.case.settings.given:
            return settings
        wanted = int(_LONG_ROUND_SECS / max(self.standing.secs, _LONG_ROUND_SECS / _LONG_ROUND_LAUNCHES))
        if any(measured.body["calls"]["kernel_calls"] >= wanted for measured in self.rounds.measured):
            return settings
        return replace(settings, min_launches=max(wanted, settings.min_launches))

    @cached_property
    def final_settings(self) -> Settings:
        settings, first = self.rounds.case.settings, self.rounds.measured[0].body
        if settings.given & {*_SCREENING, "launches"}:  # The user has said how long a round is.
            return settings.brief()
        if first["device"] == "cpu":
            return settings.with_given(**_SCREENING | _FINAL_ON_HOST).brief()
        launch_ms = first["calls"]["ms_per_batch"] / first["calls"]["kernel_calls_per_batch"]
        batch_ms = min(max(_FINAL_LAUNCHES * launch_ms, _FINAL_BATCH_MS[0]), _FINAL_BATCH_MS[1])
        return settings.with_given(
            **_SCREENING | {"batch_window_size": 2, "min_gpu_ms_per_batch": batch_ms}
        ).brief()

    def _of(self, rounds: list[Measured]) -> Standing:
        pace = median(measured.body["calls"]["reference_secs"] or 0.0 for measured in rounds)
        return Standing.of_rounds(list(map(_secs, rounds)), self.rounds.case.device, pace or None)


def _secs(measured: Measured) -> float:
    return measured.time_secs
