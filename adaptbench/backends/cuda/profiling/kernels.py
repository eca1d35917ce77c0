"""A call's kernels, from a few traced launches that are not timed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import fmean, median

from adaptbench.backends.cuda.driver.device import Device, synchronize
from adaptbench.backends.cuda.profiling.cubin import short_hash
from adaptbench.backends.cuda.profiling.launches import LAUNCHERS, Launched, Launches
from adaptbench.backends.cuda.profiling.occupancy import occupancy_percent
from adaptbench.backends.cuda.timing.cupti import TRANSFERS, Activity, between_marks, may_be_in_use, tracer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.engine.passes import Findings, Timed
from adaptbench.errors import AdaptbenchError
from adaptbench.record.model import KernelRecord

_MOST_CALLS, _CALLS_SECS = 3, 3e-3
# With no timing, nothing has shown that the calls are alike. One in 16 that does other work is still seen.
_MOST_UNTIMED_CALLS, _UNTIMED_SECS = 16, 20e-3


def trace_kernels(resources: TimingResources, timer: EventTimer, timed: Timed) -> Findings:
    count = timed.cycle.calls if timed.cycle else min(max(int(_CALLS_SECS / timed.call_secs), 1), _MOST_CALLS)
    kernels = _trace(resources, timer, count, fmean if timed.cycle else median, stay=False)
    return Findings({"kernels": kernels} if kernels else {})


def list_kernels(resources: TimingResources, timer: EventTimer) -> list[KernelRecord] | None:
    """In place of a timing. CUPTI stays, which saves most of the cost, so the process should time no more."""
    call_secs = timer.run_untimed(1).whole_secs
    count = min(max(int(_UNTIMED_SECS / call_secs), 2), _MOST_UNTIMED_CALLS)
    return _trace(resources, timer, count, median, stay=True)


def _trace(
    resources: TimingResources,
    timer: EventTimer,
    count: int,
    typical: Callable[[list[float]], float],
    *,
    stay: bool,
) -> list[KernelRecord] | None:
    """None where CUPTI is missing or another profiler has it."""
    if may_be_in_use():
        return None
    launches = Launches()
    launched: list[list[Launched]] = []
    with ExitStack() as stack:
        try:
            link = tracer()
            stack.enter_context(link.inspecting(LAUNCHERS, launches.see_launch, launches.see_module, stay))
        except AdaptbenchError:
            return None
        timer.show_functions()
        shown = launches.seen[:]
        for _ in range(count):
            timer.launch_alone(_marked(resources, launches, launched))
        try:
            calls = list(between_marks(link.take()))  # once, since each taking costs more than a short call
        except AdaptbenchError:
            return None
    ran: dict[str, list[list[Activity]]] = defaultdict(lambda: [[] for _ in calls])
    asked: dict[str, list[list[Launched]]] = defaultdict(lambda: [[] for _ in launched])
    for number, call in enumerate(calls):
        for activity in call:
            ran[activity.name][number].append(activity)
    for number, in_call in enumerate(launched):
        for launch in in_call or shown:
            asked[launch.kernel.name][number].append(launch)
    kernels = [_kernel(name, ran[name], asked[name], resources.device, typical) for name in ran]
    return sorted(kernels, key=lambda kernel: -kernel["time_secs"]) or None


@contextmanager
def _marked(resources: TimingResources, launches: Launches, calls: list[list[Launched]]) -> Iterator[None]:
    resources.gate.pass_open(0)
    synchronize()
    launches.seen = []
    yield
    calls.append(launches.seen[:])
    resources.mark.on(0)
    synchronize()


def _kernel(
    name: str,
    ran: list[list[Activity]],
    asked: list[list[Launched]],
    device: Device,
    typical: Callable[[list[float]], float],
) -> KernelRecord:
    """Both lists have an entry for each call. The kernels of a graph run without being asked for."""
    launch = max((activity for call in ran for activity in call), key=_secs).launch
    kernels = [each.kernel for call in asked for each in call]
    is_whole = name in TRANSFERS.values() or list(map(len, ran)) == list(map(len, asked))
    codes = {kernel.code_hash or "" for kernel in kernels}
    ways = set(map(_launch_hash, ran, asked)) if is_whole else set()
    return {
        "name": name,
        "launches_per_call": fmean(map(len, ran)),
        "time_secs": typical([sum(map(_secs, call)) for call in ran]),
        "grid": list(launch.grid) if launch else None,
        "block": list(launch.block) if launch else None,
        "registers_per_thread": launch.registers if launch else None,
        "shared_bytes": launch.shared_bytes if launch else None,
        "local_bytes": max((k.local_bytes for k in kernels if k.local_bytes is not None), default=None),
        "occupancy_percent": occupancy_percent(launch, device) if launch else None,
        # Kernels of one name, as Triton's specializations are, can differ in their code.
        "code_hash": short_hash(*map(str.encode, sorted(codes))) if is_whole and all(codes or [""]) else None,
        "launch_hash": ways.pop() if len(ways) == 1 else None,
    }


def _launch_hash(ran: list[Activity], asked: list[Launched]) -> str | None:
    """Launches on several streams run in no fixed order."""
    scalars = [launch.scalars for launch in asked]
    shapes = sorted(activity.launch[1:] if activity.launch else (activity.moved_bytes,) for activity in ran)
    return None if None in scalars else short_hash(repr((shapes, scalars)).encode())


def _secs(activity: Activity) -> float:
    return max(activity.end_ns - activity.start_ns, 0) / 1e9
