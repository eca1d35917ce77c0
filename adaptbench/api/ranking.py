"""The outcome of `adaptbench.compare`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from adaptbench.analysis.change import largest_change
from adaptbench.api.results import Result
from adaptbench.record.costs import remarks
from adaptbench.record.result import ResultView
from adaptbench.record.rows import Speedup, rows
from adaptbench.text import plain
from adaptbench.units import format_percent_up, format_time


@dataclass(frozen=True, repr=False)
class Ranking:
    """Callables measured in turns. Ratios are times over the first callable's, so under 1 is faster."""

    results: Mapping[str, Result]
    ratios: Mapping[str, float]
    ci95: Mapping[str, tuple[float, float]]  # of the ratios
    verdicts: Mapping[str, str]  # faster, slower, same or inconclusive, against the first callable
    decided: bool  # False if time ran out before every pair of neighbours was told apart or found the same
    notes: tuple[str, ...] = ()  # why a verdict was withheld

    @property
    def order(self) -> list[str]:
        """The names, fastest first."""
        return sorted(self.ratios, key=lambda name: self.ratios[name])

    @property
    def fastest(self) -> str:
        return self.order[0]

    def rows(self) -> list[dict[str, Any]]:
        """One flat row a callable, fastest first: the columns of `Run.rows`, then `ratio` and `verdict`."""
        ordered = [self.results[name] for name in self.order]
        return [
            row | {"ratio": self.ratios[name], "verdict": self.verdicts[name]}
            for name, row in zip(self.order, rows(ordered, self._speedup), strict=True)
        ]

    def _speedup(self, result: ResultView) -> Speedup:
        ratio, (low, high) = self.ratios[result.name], self.ci95[result.name]
        is_first = result.name == next(iter(self.results))
        return 1 / ratio if ratio else None, (1 / high, 1 / low) if low and not is_first else None

    def __repr__(self) -> str:
        first = next(iter(self.results))
        width = max(len(plain(name)) for name in self.results)
        lines = []
        for name in self.order:
            result, (low, high) = self.results[name], self.ci95[name]
            interval = f" ({low:.3f} to {high:.3f})" if high < math.inf else ""
            against = f"{self.ratios[name]:.3f}×{interval}  {self.verdicts[name]}"
            host = " host" if result.record["device"] == "cpu" else ""
            time = f"{format_time(result.seconds):>9}{host}"
            lines.append(f"{plain(name):<{width}}  {time}  {'baseline' if name == first else against}")
        for name, result in self.results.items():
            if name != first:
                lines += [f"{plain(name)}: {text}" for text in remarks(self.results[first], result).values()]
            lines += [
                f"{plain(name)}: {warning.code}: {plain(warning.message)}" for warning in result.warnings
            ]
        lines += map(plain, self.notes)
        if not self.decided:
            lines.append(
                "Time ran out before the order was decided. Raise noise_timeout_secs or threshold_percent."
            )
        reach = max(map(largest_change, self.ci95.values()))
        if reach < math.inf and not {"faster", "slower"} & set(self.verdicts.values()):
            lines.append(f"No difference found: one of over {format_percent_up(100 * reach)} is ruled out.")
        return "\n".join(lines)
