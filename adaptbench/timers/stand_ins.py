"""Each takes another tool's arguments, and answers in its shapes and units."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from adaptbench import parsers
from adaptbench.analysis import samples as stats
from adaptbench.engine.task import Task
from adaptbench.timers.timing import Timer

Given = Mapping[str, Any]  # a call's arguments by name, with the defaults

_SUMMARIES: dict[str, Callable[[stats.Floats], Any]] = {"min": np.min, "max": np.max, "mean": np.mean}
_GRAPH = {"timer": "graph", "cache": "hot"}


def do_bench(timer: Timer, given: Given, *, in_a_graph: bool = False) -> float | list[float]:
    parsers.parse("warmup", parsers.number(0), given.get("warmup", 0))
    mode = parsers.parse("return_mode", parsers.choice(*_SUMMARIES, "median", "all"), given["return_mode"])
    quantiles: Sequence[float] | None = given["quantiles"]
    shares = (
        None
        if quantiles is None
        else [parsers.parse("quantiles", parsers.number(0, 1), q) for q in quantiles]
    )
    fn, tensors = given["fn"], list(() if given["grad_to_none"] is None else given["grad_to_none"])
    task = Task(fn, partial(_drop_gradients, tensors) if tensors else None)
    if in_a_graph and tensors:  # or the graph would add to them
        task = Task(partial(_without_gradients, fn, tensors))
    figure = timer.time(task, _within(given["rep"], "rep") | (_GRAPH if in_a_graph else {})).figure

    millis = figure.samples * 1e3
    if shares is not None:
        values = stats.quantiles(millis, shares, 1e3 * figure.tick)
        middle = 1e3 * figure.median  # which is steadier than that of the samples
        values = [
            middle if q == 0.5 else (min if q < 0.5 else max)(v, middle)
            for q, v in zip(shares, values, strict=True)
        ]
        return values[0] if len(values) == 1 else values
    if mode == "all":
        return [float(value) for value in millis]
    return 1e3 * figure.median if mode == "median" else float(_SUMMARIES[mode](millis))


def bench_gpu_time(timer: Timer, given: Given, way: str | None = None) -> list[float]:
    """FlashInfer's. `l2_flush` is its earlier name for `cold_l2_cache`."""
    way = way or (
        "cupti" if given.get("enable_cupti") else "graph" if given.get("use_cuda_graph") else "events"
    )
    is_cold = given.get("cold_l2_cache", True) if given.get("l2_flush") is None else given["l2_flush"]
    asked = {"timer": way, "cache": "read" if is_cold else "hot"}
    count = given.get("repeat_iters")
    asked |= {"min_launches": count} if count else _within(given.get("repeat_time_ms", 100), "repeat_time_ms")
    fn = partial(given["fn"], *given.get("input_args", ()), **given.get("input_kwargs") or {})
    return [1e3 * float(secs) for secs in timer.time(Task(fn), asked).figure.samples[: count or None]]


def cupy_benchmark(timer: Timer, given: Given) -> object:
    """Our samples are repeated up to `n_repeat`, by which a script may divide their sum."""
    fn, asked = given["func"], {"cache": "hot", "noise_timeout_secs": min(given["max_duration"], 1.0)}
    figure, batches = timer.time(Task(partial(fn, *given["args"], **given["kwargs"])), asked)
    host_secs = [batch.host_secs for batch in batches for _ in batch.samples]
    times = np.array([np.resize(secs, given["n_repeat"]) for secs in (host_secs, figure.samples)], np.float64)
    device = sys.modules["cupy"].cuda.get_device_id()
    result = sys.modules["cupyx.profiler._time"]._PerfCaseResult
    return result(given["name"] or getattr(fn, "__name__", type(fn).__name__), times, devices=(device,))


def inductors(timer: Timer, given: Given) -> object:
    usual = {
        "fn": given["fn"],
        "rep": given["rep"],
        "grad_to_none": None,
        "quantiles": None,
        "return_mode": "median",
    }
    try:
        return do_bench(
            timer, usual | {name: value for name, value in given["more"].items() if name in usual}
        )
    except Exception as error:
        if "invalid configuration" in str(error).lower():
            return math.inf
        raise


def _within(millis: object, name: str) -> dict[str, Any]:
    return {"noise_timeout_secs": parsers.parse(name, parsers.number(0), millis) / 1e3}


def _drop_gradients(tensors: Iterable[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None


def _without_gradients(fn: Callable[[], object], tensors: Iterable[Any]) -> object:
    _drop_gradients(tensors)
    return fn()
