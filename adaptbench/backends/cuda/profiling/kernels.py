"""A call's kernels, from a few traced launches after the timing."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import fmean, median

from adaptbench.backends.cuda.driver.device import Device, synchronize
from adaptbench.backends.cuda.profiling.occupancy import occupancy_percent
from adaptbench.backends.cuda.timing.cupti import Activity, between_marks, may_be_in_use, tracer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.engine.passes import Findings, Timed
from adaptbench.errors import AdaptbenchError
from adaptbench.record.model import KernelRecord, LaunchRecord

_MOST_CALLS, _CALLS_SECS = 3, 3e-3


def trace_kernels(resources: TimingResources, timer: EventTimer, timed: Timed) -> Findings:
    """Finds nothing where CUPTI is missing or another profiler has it."""
    if may_be_in_use():
        return Findings()
    with ExitStack() as stack:
        try:
            link = tracer()
            stack.enter_context(link.inspecting())
        except AdaptbenchError:
            return Findings()
        timer.show_functions()
        count = min(max(int(_CALLS_SECS / timed.call_secs), 1), _MOST_CALLS)
        for _ in range(timed.cycle.calls if timed.cycle else count):
            timer.launch_alone(_marked(resources))
        try:
            calls = list(between_marks(link.take()))  # once, since each taking costs more than a short call
        except AdaptbenchError:
            return Findings()
        kernels = _kernels(calls, link.local_bytes, resources.device, fmean if timed.cycle else median)
        return Findings({"kernels": kernels or None})


@contextmanager
def _marked(resources: TimingResources) -> Iterator[None]:
    resources.gate.pass_open(0)
    synchronize()
    yield
    resources.mark.on(0)
    synchronize()


def _kernels(
    calls: list[list[Activity]],
    local_bytes: dict[str, int],
    device: Device,
    typical: Callable[[list[float]], float],
) -> list[KernelRecord]:
    by_name: dict[str, list[list[Activity]]] = {}
    for number, call in enumerate(calls):
        for activity in call:
            by_name.setdefault(activity.name, [[] for _ in calls])[number].append(activity)
    kernels: list[KernelRecord] = []
    for name, launches in by_name.items():
        longest = max((activity for call in launches for activity in call), key=_secs)
        kernel: KernelRecord = {
            "name": name,
            "launches_per_call": fmean(map(len, launches)),
            "time_secs": typical([sum(map(_secs, call)) for call in launches]),
            **_launch(longest, local_bytes.get(name), device),
        }
        kernels.append(kernel)
    return sorted(kernels, key=lambda kernel: -kernel["time_secs"])


def _launch(activity: Activity, local_bytes: int | None, device: Device) -> LaunchRecord:
    launch = activity.launch
    return {
        "grid": list(launch.grid) if launch else None,
        "block": list(launch.block) if launch else None,
        "registers_per_thread": launch.registers if launch else None,
        "shared_bytes": launch.shared_bytes if launch else None,
        "local_bytes": local_bytes,
        "occupancy_percent": occupancy_percent(launch, device) if launch else None,
    }


def _secs(activity: Activity) -> float:
    return max(activity.end_ns - activity.start_ns, 0) / 1e9
