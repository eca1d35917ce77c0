"""What a section yields: a "target", a "line" of its table by heading, or an "error"."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from benchmarks.fresh import Row, failure
from benchmarks.output import Target, shown, within


def each(cases: Mapping[str, Any], judge: Callable[[str, Any], Iterable[Target | Row]]) -> Iterator[Row]:
    """Judge every case, whatever becomes of the others."""
    for name, case in cases.items():
        try:
            for found in judge(name, case):
                yield row(found)
        except Exception as error:
            yield {"case": name, **failure(error)}


def row(found: Target | Row) -> Row:
    return {"target": asdict(found)} if isinstance(found, Target) else {"line": found}


def near(name: str, secs: float | None, true_secs: float, share: float, why: str) -> Target:
    return within(name, None if secs is None else secs * 1e6, true_secs * 1e6, share, "{:.1f} µs", why)


def micros(secs: float | None) -> str:
    return shown(None if secs is None else secs * 1e6, "{:.2f}")
