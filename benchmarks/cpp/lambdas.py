"""The very lambdas that a C++ suite gives to state.run, for other timers to call."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from adaptbench.settings import Settings, resolve
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.discovery import benchmarks_in, files_in
from adaptbench.suite.selection import Specialization, select

Call = Callable[[], object]
Use = Callable[[dict[str, Call]], None]


def with_lambdas(suite: Path, pattern: str, use: Use) -> None:
    """A lambda lives only within its benchmark, and NVBench wants all at once. So the benchmarks nest."""

    def enter(left: Sequence[tuple[str, Specialization]], calls: dict[str, Call]) -> None:
        if not left:
            return use(calls)
        name, found = left[0]
        found.call(_State(found.benchmark, lambda fn: enter(left[1:], calls | {name: fn})))

    enter(list(_specializations(suite, resolve({"filter": pattern}))), {})


def _specializations(suite: Path, settings: Settings) -> Iterator[tuple[str, Specialization]]:
    for file in files_in(suite):
        _, by_name = select(benchmarks_in(file.resolve(), file, settings), settings)
        yield from by_name.items()


class _State:
    """Stands in for adaptbench's State, and hands the call to `take` in place of the engine."""

    stream = 0

    def __init__(self, benchmark: Benchmark, take: Callable[[Call], None]) -> None:
        settings = resolve(benchmark.settings)
        self.size, self.seed = settings.size, settings.seed
        self.options, self._take = benchmark.options, take
        self.set_items = self.add_reads = self.add_writes = lambda count: None

    def run(self, fn: Call, **hooks: Any) -> None:
        for _ in range(2):
            fn()
        self._take(fn)
