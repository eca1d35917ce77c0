"""What a capture needs of the GPU, and the same for the host."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise
from time import perf_counter

import torch

from adaptbench.backends import open_backend
from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing import cupti
from adaptbench.capturing.calls import Piece
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.measuring.warmth import Warmer

_CHAIN = 64  # empty kernels, whose pace tells the gap between two


class Host:
    name, cache_bytes, launch_secs, gap_secs, warmer = "cpu", 0, 0.0, 0.0, None

    def __init__(self) -> None:
        self.device, self.backend = torch.device("cpu"), open_backend("cpu")
        self._marks: list[float] = []

    def wait(self) -> None:
        """Nothing is left to wait for."""

    def tracing(self) -> AbstractContextManager[object]:
        return nullcontext()

    def mark(self) -> None:
        self._marks.append(perf_counter())

    def spans(self) -> list[list[Piece]]:
        return [*([Piece("", end - start)] for start, end in pairwise(self._marks)), []]

    def least_secs(self, nbytes: int, flops: Mapping[str, float]) -> float | None:
        return None


class Gpu:
    name = "gpu"

    def __init__(self) -> None:
        self.backend = open_backend("gpu")
        if not torch.cuda.is_available():
            raise UsageError('This PyTorch has no CUDA. To capture a step on the host, give device="cpu".')
        if cupti.find() is None:
            raise UsageError(f"Capturing a step needs the CUPTI library. {cupti.how_to_install()}")
        self.device, self._card = torch.device("cuda", torch.cuda.current_device()), CudaCard.current()
        self.cache_bytes, self.wait = self._card.device.l2_bytes, torch.cuda.synchronize
        self._plain: dict[str, list[float]] = {}  # each kernel's times in a step that nothing slowed
        self.kernel_secs = 0.0
        self.launches = 0
        resources = self._card.resources
        self.launch_secs = self._card.empty_kernel.secs

        def empties(count: int) -> float:
            return resources.time_once(lambda: list(map(resources.empty.on, [0] * count)))

        chain, lone = (min(map(empties, [count] * 3)) for count in (_CHAIN + 1, 1))
        self.gap_secs = max((chain - lone) / _CHAIN - self.launch_secs, 0.0)

    @cached_property
    def warmer(self) -> Warmer:
        return Warmer()

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with cupti.tracer().tracing(stay=False):
            yield

    def trace_plain(self, step: Callable[[], object]) -> None:
        cupti.tracer().take()
        step()
        self._plain = _by_name(list(map(_piece, sorted(cupti.tracer().take(), key=lambda each: each.order))))
        self.kernel_secs = sum(map(sum, self._plain.values()))
        self.launches = sum(map(len, self._plain.values()))
        if not self.launches:
            raise MeasurementError('The step launched nothing on the GPU. For host code, give device="cpu".')

    def mark(self) -> None:
        """Autograd's threads may have no context yet."""
        check(driver().cuCtxPushCurrent(self._card.resources.context))
        self._card.resources.mark.on(0)
        driver().cuCtxPopCurrent()

    def spans(self) -> list[list[Piece]]:
        """What was launched after each mark."""
        return [list(map(_piece, part)) for part in cupti.parted_at_marks(cupti.tracer().take())]

    def as_in_the_plain_step(self, spans: list[list[Piece]]) -> None:
        """Recording lets the GPU idle and its cache cool. So a kernel gets the time that it had without."""
        recorded = _by_name([piece for span in spans for piece in span])
        times = {
            name: iter(own) for name, own in self._plain.items() if len(own) == len(recorded.get(name, ()))
        }
        for span in spans:
            span[:] = [Piece(name, next(times[name]) if name in times else secs) for name, secs in span]

    def least_secs(self, nbytes: int, flops: Mapping[str, float]) -> float | None:
        limits = self._card.ceilings.limits(memory=True, flops=flops)
        amounts = {"memory": nbytes, "compute": sum(flops.values())}
        times = (amounts[name] / limit["per_second"] for name, limit in limits.items() if limit)
        return max(times, default=None)


Device = Host | Gpu


def _piece(activity: cupti.Activity) -> Piece:
    return Piece(activity.name, max(activity.end_ns - activity.start_ns, 0) / 1e9)


def _by_name(pieces: list[Piece]) -> dict[str, list[float]]:
    times = defaultdict(list)
    for name, secs in pieces:
        times[name].append(secs)
    return times
