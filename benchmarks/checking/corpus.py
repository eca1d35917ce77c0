"""Judges the corpus, in the process at hand."""

from collections.abc import Iterator

from benchmarks.checking.honest import HONEST
from benchmarks.checking.kernel import FORMS, judged
from benchmarks.checking.wrong import WRONG
from benchmarks.fresh import Row

_FLAKY = "wrong in one call of ten"


def kernels(kind: str, device: str) -> Iterator[Row]:
    for name, build in (WRONG if kind == "wrong" else HONEST).items():
        yield from filter(None, (judged(name, build, form, device) for form in FORMS))


def flaky(device: str, trials: int) -> Iterator[Row]:
    yield from filter(None, (judged(_FLAKY, WRONG[_FLAKY], FORMS[n % 2], device) for n in range(trials)))
