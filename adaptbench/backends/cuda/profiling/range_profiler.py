"""The GPU's counters, through CUPTI's Range Profiler. Each of its functions takes one struct."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import c_char_p, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_void_p
from functools import cache, partial
from typing import Any

from adaptbench.backends.cuda.driver.device import current_context
from adaptbench.backends.cuda.timing import cupti

_USER_RANGE, _USER_REPLAY = 2, 3
_MOST_PASSES = 50
_NO_PRIVILEGE = (35, 40)
_BUSY = (26, 39)
_ALLOW = (
    "The driver keeps them for administrators. Run as root (in a container, with --cap-add SYS_ADMIN), or "
    'put "options nvidia NVreg_RestrictProfilingToAdminUsers=0" in /etc/modprobe.d and restart.'
)
_WITHHELD = "Virtual GPUs, sandboxes and confidential computing often withhold them."
_UPDATE = "The GPU may be newer than this CUPTI. Update CUPTI, or the PyTorch that brought it."


class Refused(Exception):
    """Why there are no counters, and what would allow them."""


def count(
    wanted: Mapping[str, Sequence[str]], ordinal: int, launch: Callable[[Any], None]
) -> dict[str, float]:
    """The metrics of one call. They do not fit in one pass, so it is launched several times.

    `wanted` has the names that each goes by, and one that this GPU has under none is left out.
    `launch` is given a context manager, and makes the call within it.
    """
    library = cupti.find()
    if not hasattr(library, "cuptiRangeProfilerEnable"):
        raise Refused(f"They need the CUPTI library of CUDA 12.6 or later. {cupti.how_to_install()}")

    def call(name: str, *values: Any) -> Any:
        return _call(library, name, *values)[-1]

    def end_with(name: str, *values: Any) -> None:
        ending.callback(suppressed, name, *values)

    def suppressed(name: str, *values: Any) -> None:
        with suppress(Refused):  # or it would hide the error that led here
            call(name, *values)

    with ExitStack() as ending:
        call("ProfilerInitialize")
        end_with("ProfilerDeInitialize")
        chip = call("DeviceGetChipName", c_size_t(ordinal), c_char_p())
        available = _address(_availability(library, int(current_context())))
        host, metrics = ending.enter_context(_host_with_most(library, chip, available, wanted))
        names = _names(metrics.values())
        listed = _address(names), c_size_t(len(names))
        config = _bytes(call("ProfilerHostGetConfigImageSize", host, c_size_t()))
        call("ProfilerHostGetConfigImage", host, *_sized(config))

        profiler = c_void_p(call("RangeProfilerEnable", c_void_p(int(current_context())), c_void_p()))
        end_with("RangeProfilerDisable", profiler)
        one = c_size_t(1)
        data = _bytes(
            call("RangeProfilerGetCounterDataSize", profiler, *listed, one, c_uint32(1), c_size_t())
        )
        call("RangeProfilerCounterDataImageInitialize", profiler, *_sized(data))
        one_range = c_int(_USER_RANGE), c_int(_USER_REPLAY), one, c_uint16(1), c_uint16(1)
        from_the_start = c_size_t(0), c_uint16(1)
        call("RangeProfilerSetConfig", profiler, *_sized(config), *_sized(data), *one_range, *from_the_start)
        done: list[int] = []

        @contextmanager
        def one_pass() -> Iterator[None]:
            call("RangeProfilerStart", profiler)
            call("RangeProfilerPushRange", profiler, c_char_p(b"call"))
            yield
            call("RangeProfilerPopRange", profiler)
            done.append(call("RangeProfilerStop", profiler, c_size_t(), c_size_t(), c_uint8()))

        while not any(done):
            if len(done) == _MOST_PASSES:
                raise Refused(f"CUPTI had not finished after {_MOST_PASSES} passes.")
            launch(one_pass())
        call("RangeProfilerDecodeData", profiler, c_size_t())
        values = (ctypes.c_double * len(metrics))()
        first_range = _address(data), c_size_t(len(data)), c_size_t(0)
        call("ProfilerHostEvaluateToGpuValues", host, *first_range, *listed, _address(values))
    return dict(zip(metrics, values, strict=True))


@contextmanager
def _host_with_most(
    library: Any, chip: bytes, available: c_void_p, wanted: Mapping[str, Sequence[str]]
) -> Iterator[tuple[c_void_p, dict[str, str]]]:
    """CUPTI's object for a chip, set up with those metrics that it has, and the name that each has there."""
    host_with = partial(_host_with, library, chip, available)

    def has(name: str) -> bool:
        with host_with([name]) as host:
            return host is not None

    def choices() -> Iterator[dict[str, str]]:
        yield {key: names[0] for key, names in wanted.items()}
        yield {key: name for key, names in wanted.items() if (name := next(filter(has, names), None))}

    for metrics in filter(None, choices()):
        with host_with(metrics.values()) as host:
            if host is not None:
                yield host, metrics
                return
    raise Refused(f"CUPTI offers none of them for this GPU, the {chip.decode()}. {_UPDATE}")


@contextmanager
def _host_with(
    library: Any, chip: bytes, available: c_void_p, metrics: Iterable[str]
) -> Iterator[c_void_p | None]:
    """None if it lacks one of them. CUPTI does not say which, and the object then refuses all others too."""
    host = c_void_p(
        _call(library, "ProfilerHostInitialize", c_int(0), c_char_p(chip), available, c_void_p())[-1]
    )
    try:
        names, added = _names(metrics), None
        with suppress(Refused):
            added = _call(
                library, "ProfilerHostConfigAddMetrics", host, _address(names), c_size_t(len(names))
            )
        yield host if added else None
    finally:
        with suppress(Refused):
            _call(library, "ProfilerHostDeinitialize", host)


@cache
def _availability(library: Any, context: int) -> Any:
    """Which counters this GPU has."""
    arguments = "ProfilerGetCounterAvailability", c_void_p(context)
    image = _bytes(_call(library, *arguments, c_size_t(), c_void_p())[-2])
    _call(library, *arguments, *_sized(image))
    return image


def _call(library: Any, name: str, *values: Any) -> list[Any]:
    """`values` are the struct's fields after its size and a null. Returns all, as CUPTI has left them."""
    fields = [c_size_t(), c_void_p(), *values]
    layout = [(f"field{index}", type(value)) for index, value in enumerate(fields)]
    struct = type(name, (ctypes.Structure,), {"_fields_": layout})
    last = getattr(struct, layout[-1][0])
    parameters = struct(last.offset + last.size, *fields[1:])
    if code := getattr(library, f"cupti{name}")(ctypes.byref(parameters)):
        if code in _NO_PRIVILEGE:
            raise Refused(_ALLOW)
        if code in _BUSY:
            raise Refused("Another profiler is using them, such as ncu or DCGM (dcgmi profile --pause).")
        # That function only looks the chip up in CUPTI's own tables.
        cause = _UPDATE if name == "ProfilerHostInitialize" else _WITHHELD
        raise Refused(f"CUPTI answered {cupti.result_name(library, code)} to {name}. {cause}")
    return [getattr(parameters, field) for field, _ in layout]


def _names(metrics: Iterable[str]) -> Any:
    encoded = [name.encode() for name in metrics]
    return (c_char_p * len(encoded))(*encoded)


def _bytes(size: int) -> Any:
    return (c_uint8 * size)()


def _address(array: Any) -> c_void_p:
    return c_void_p(ctypes.addressof(array))


def _sized(array: Any) -> tuple[c_size_t, c_void_p]:
    return c_size_t(len(array)), _address(array)
