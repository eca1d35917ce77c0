"""The outcome of `adaptbench.compare`."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from adaptbench.analysis.change import Change, largest_change
from adaptbench.api.results import Result
from adaptbench.record.costs import average_words, remarks
from adaptbench.record.likeness import Basis, cure, obstacles, unranked
from adaptbench.record.result import ResultView
from adaptbench.record.rows import Speedup, rows
from adaptbench.text import plain
from adaptbench.units import format_percent_up, format_time


@dataclass(frozen=True, repr=False)
class Ranking:
    """Callables measured in turns. Ratios are times over the first callable's, so under 1 is faster."""

    results: Mapping[str, Result]
    ratios: Mapping[str, float]  # NaN for one that is not comparable with the first
    ci95: Mapping[str, tuple[float, float]]  # of the ratios
    verdicts: Mapping[str, str]  # faster, slower, same or inconclusive, against the first callable
    decided: bool  # False if time ran out before every pair of neighbours was told apart or found the same
    order: list[str]  # the names, fastest first, and then those that cannot be ranked with them
    notes: tuple[str, ...] = ()  # why a verdict or a place was withheld

    @classmethod
    def of(
        cls,
        results: Mapping[str, Result],
        pairs: Mapping[str, Change],
        placed: Container[str],
        *,
        decided: bool,
    ) -> "Ranking":
        """`pairs` are against the first. For those in `placed`, where their arrays lie may explain it."""
        first, bases = (
            next(iter(results)),
            {name: Basis.of(result.record) for name, result in results.items()},
        )
        apart = unranked(list(bases.values()))
        ratios = {name: math.inf if pair.ratio is None else pair.ratio for name, pair in pairs.items()}
        order = sorted(results, key=lambda name: (bases[name] in apart, ratios[name]))
        ci95 = {name: pair.ci95 or (0.0, math.inf) for name, pair in pairs.items()}
        verdicts: dict[str, str] = {name: pair.verdict for name, pair in pairs.items()}
        notes = []
        for name, result in results.items():
            if why := obstacles(results[first].record, result.record):
                ratios[name], ci95[name], verdicts[name] = math.nan, (0.0, math.inf), "inconclusive"
                notes.append(f"{name} is not comparable with {first} ({why}). {cure(why)}")
            elif name in placed:
                verdicts[name] = "inconclusive"
                notes.append(
                    f"{name} has arrays of its own, and a difference this small can come from where they "
                    "lie. For a verdict, let the callables share their arrays, or pass inputs=."
                )
            if bases[name] in apart and not why:
                notes.append(f"{name} is listed last, since it cannot be ranked ({apart[bases[name]]}).")
        return cls(results, ratios, ci95, verdicts, decided, order, tuple(notes))

    @property
    def fastest(self) -> str:
        return self.order[0]

    def rows(self) -> list[dict[str, Any]]:
        """One flat row a callable, fastest first: the columns of `Run.rows`, then `ratio` and `verdict`."""
        ordered = [self.results[name] for name in self.order]
        return [
            row | {"ratio": self._ratio(name), "verdict": self.verdicts[name]}
            for name, row in zip(self.order, rows(ordered, self._speedup), strict=True)
        ]

    def _ratio(self, name: str) -> float | None:
        return None if math.isnan(self.ratios[name]) else self.ratios[name]

    def _speedup(self, result: ResultView) -> Speedup:
        ratio, (low, high) = self._ratio(result.name), self.ci95[result.name]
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
            if self._ratio(name) is None:
                against = "not comparable"
            host = " host" if result.record["device"] == "cpu" else ""
            time = f"{format_time(result.seconds):>9}{host}"
            lines.append(f"{plain(name):<{width}}  {time}  {'baseline' if name == first else against}")
        for name, result in self.results.items():
            if name != first and self._ratio(name) is not None:
                lines += [f"{plain(name)}: {text}" for text in remarks(self.results[first], result).values()]
            if averaged := average_words(result):
                lines.append(f"{plain(name)}: {averaged}")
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
