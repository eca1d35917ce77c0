"""What of a search can be relied on: each shape's pick, and the one configuration for all the shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adaptbench.analysis.change import ratio
from adaptbench.analysis.searches import RANKED, Config, SearchView, placed
from adaptbench.analysis.standings import FEWEST_ROUNDS, Standing
from adaptbench.record.naming import specialization_name
from adaptbench.record.result import ResultView
from adaptbench.record.warning import UNFINISHED


@dataclass(frozen=True)
class Overall:
    config: Config
    losses: dict[SearchView, float]  # in percent over the best, on each shape that has a sound pick
    unconfirmed: list[SearchView]  # those on which it left the search early, so that its time is rough
    checked: bool

    @property
    def worst(self) -> SearchView:
        return max(self.losses, key=self.losses.__getitem__)


def by_benchmark(searches: Sequence[SearchView]) -> dict[str, list[SearchView]]:
    found: dict[str, list[SearchView]] = {}
    for search in searches:
        found.setdefault(str(placed(search)[0][2]["meta"]["algo"]), []).append(search)
    return found


def objection(search: SearchView) -> str:
    """Why it has no pick to ship, with the cure. Empty if it has one."""
    status, config, best = placed(search)[0]
    if status == "unranked":
        return str(search.rows()[0]["reason"])
    if status != "best":
        return "No configuration could be measured."
    if not config:
        return "No axis is left to choose. If its values do the same job, declare the same counts in each."
    if not search.decided or any(warning["code"] == UNFINISHED for warning in best["warnings"]):
        return "The search ended before the finals had confirmed a pick. Finish it with tune --resume."
    if _identity(config) not in _trusted(search):
        return "The fastest was not checked, and a rival was. Give every configuration the check."
    return ""


def failures(config: Config, searches: Sequence[SearchView]) -> list[SearchView]:
    """The shapes on which it failed."""
    return [
        search
        for search in searches
        if any(status == "failed" and other == config for status, other, _ in placed(search))
    ]


def overall(searches: Sequence[SearchView]) -> Overall | None:
    """Of one benchmark's configurations, the one whose largest loss is least; then its next largest.

    It must be trusted on every shape that has a sound pick, and have failed on none where another ran.
    """
    sound = {search: _trusted(search) for search in searches if not objection(search)}
    failed = {
        _identity(config)
        for ranked in map(placed, searches)
        for status, config, _ in ranked
        if status == "failed" and ranked[0][0] != "failed"
    }
    best_secs = {search: ResultView(placed(search)[0][2]).seconds for search in sound}
    found = []
    for identity, (config, _) in next(iter(sound.values()), {}).items():
        entries = {search: trusted[identity][1] for search, trusted in sound.items() if identity in trusted}
        standings = {search: Standing.of(entry) for search, entry in entries.items()}
        ratios = {search: ratio(best_secs[search], standing.secs) for search, standing in standings.items()}
        losses = {search: max(100 * (over - 1), 0.0) for search, over in ratios.items() if over is not None}
        if len(losses) == len(sound) and identity not in failed:
            rough = [search for search, standing in standings.items() if standing.rounds < FEWEST_ROUNDS]
            found.append(Overall(config, losses, rough, all(entry["checked"] for entry in entries.values())))
    return min(found, key=lambda one: sorted(one.losses.values(), reverse=True), default=None)


def _trusted(search: SearchView) -> dict[str, tuple[Config, Any]]:
    """Those that have a place in the ranking; if any was checked, only the checked ones."""
    every = placed(search)
    any_checked = any(entry.get("checked") for _, _, entry in every)
    return {
        _identity(config): (config, entry)
        for status, config, entry in every
        if status in RANKED and (entry["checked"] or not any_checked)
    }


def _identity(config: Config) -> str:
    return specialization_name("", config)
