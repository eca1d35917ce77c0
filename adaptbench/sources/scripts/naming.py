"""Gives each of a script's calls a name of its own, once a run has shown which ones look alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from adaptbench.sources.scripts.process import Timed


class Namer:
    """Runs that are to be pooled or compared share one, so that they name a call alike."""

    def __init__(self) -> None:
        self._telling: dict[str, set[str]] = defaultdict(set)  # by name, the spare axes that differ

    def learn(self, run: Iterable[Timed]) -> None:
        firsts: dict[str, Timed] = {}
        for call in run:
            first = firsts.setdefault(call.name, call)
            self._telling[call.name] |= {axis for axis, _ in call.spare.items() ^ first.spare.items()}

    def named(self, run: Iterable[Timed]) -> Iterator[Timed]:
        seen = Counter[str]()
        for given in run:
            more = {axis: value for axis, value in given.spare.items() if axis in self._telling[given.name]}
            call = replace(given, meta=given.meta | more)
            seen[call.name] += 1
            number = seen[call.name]
            yield replace(call, meta=call.meta | {"call number": number}) if number > 1 else call
