"""The jobs of benchmarks.autotune that need a GPU. Each gives rows for every kernel."""

import cProfile
import io
import os
import pstats
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
import triton

import adaptbench as ab
from benchmarks.fresh import Row
from benchmarks.jobs.autotune_kernels import PROBLEMS, Problem, trivial

_LAUNCHES = 64  # in a pass of the exhaustive measurement


def _name(problem: Problem, config: dict[str, Any]) -> str:
    return " ".join(f"{key}={config[key]}" for key in problem.space)


def _use_cache(folder: str) -> None:
    os.environ.update(TRITON_CACHE_DIR=f"{folder}/triton", ADAPTBENCH_CACHE_DIR=f"{folder}/adaptbench")


@contextmanager
def _steps_logged(steps: list[tuple[str, float]]) -> Iterator[None]:
    """Where a search's time goes."""
    from adaptbench.backends.cuda.compile.forks import _Fork
    from adaptbench.workers.direct import DirectWorker
    from adaptbench.workers.jobs import Job, NeedsCompile

    def logged(method: Callable[..., Any], kind: Callable[..., str]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            began, returned = time.perf_counter(), method(*args)
            steps.append((kind(returned, *args), time.perf_counter() - began))
            return returned

        return call

    def of_round(outcome: object, _: object, job: Job, listener: object) -> str:
        if job.kind == "final":
            return "finals"
        return "deferring" if isinstance(outcome, NeedsCompile) else "screening"

    with ExitStack() as stack:
        for owner, name, kind in (
            (DirectWorker, "run", of_round),
            (DirectWorker, "compile", lambda *_: "compiling"),
            (_Fork, "__init__", lambda *_: "forking, within compiling"),
        ):
            stack.enter_context(patch.object(owner, name, logged(getattr(owner, name), kind)))
        yield


def _with_adaptbench(problem: Problem, **more: Any) -> Row:
    steps: list[tuple[str, float]] = []
    with _steps_logged(steps):
        start = time.perf_counter()
        found = ab.tune(problem.make, problem.space, progress=False, **more)
        wall_secs = time.perf_counter() - start
    rows = {_name(problem, row): row for row in found.rows()}
    return {
        "wall_secs": wall_secs,
        "pick": _name(problem, found.best),
        "ties": [_name(problem, config) for config in found.ties],
        "secs": {name: row["seconds"] for name, row in rows.items()},
        "rounds": {name: row["rounds"] for name, row in rows.items() if row["rounds"]},
        "reasons": {name: row["reason"][:200] for name, row in rows.items() if row["reason"]},
        "warnings": {name: row["warnings"] for name, row in rows.items() if row["warnings"]},
        "steps": steps,
    }


def _with_triton(problem: Problem) -> Row:
    def config(values: dict[str, int]) -> triton.Config:
        options = {key: value for key, value in values.items() if key.startswith("num_")}
        return triton.Config({key: values[key] for key in values if key not in options}, **options)

    tuner = triton.autotune(list(map(config, problem.configs())), key=[])(problem.kernel)
    start = time.perf_counter()
    tuner[problem.grid](*problem.arguments)
    torch.cuda.synchronize()
    return {"wall_secs": time.perf_counter() - start, "pick": _name(problem, tuner.best_config.all_kwargs())}


def first_search(tool: str, cache: str, kernels: list[str]) -> Iterator[Row]:
    """Each kernel's first search in this process. The cache on disk is as `cache` has it."""
    _use_cache(cache)
    search = _with_adaptbench if tool == "adaptbench" else _with_triton
    start_up_secs = search(trivial())["wall_secs"]
    for kernel in kernels:
        made = PROBLEMS[kernel]()
        torch.cuda.synchronize()
        yield search(made) | {"kernel": kernel, "start_up_secs": start_up_secs}


def searches(cache: str, kernels: list[str], count: int, passes: int) -> Iterator[Row]:
    """Many searches, one more with reference=, one under a profiler, and an exhaustive measurement."""
    _use_cache(cache)
    problems = {kernel: PROBLEMS[kernel]() for kernel in kernels}
    for kernel, problem in problems.items():
        for seed in range(count):
            yield _with_adaptbench(problem, seed=seed) | {"kernel": kernel, "kind": "search"}
        yield _with_adaptbench(problem, reference=problem.reference) | {"kernel": kernel, "kind": "checked"}
        with cProfile.Profile() as profile:
            ab.tune(problem.make, problem.space, progress=False)
        pstats.Stats(profile, stream=(text := io.StringIO())).sort_stats("cumulative").print_stats(80)
        yield {"kernel": kernel, "kind": "profile", "text": text.getvalue()}
    for kernel, problem in problems.items():
        yield from _exhaustive(kernel, problem, passes, lambda fn: ab.measure(fn, launches=_LAUNCHES).seconds)


def trace(cache: str, kernels: list[str], passes: int) -> Iterator[Row]:
    from benchmarks.launching import machine
    from benchmarks.peers.reference import Reference

    _use_cache(cache)
    reference = Reference()
    for kernel in kernels:
        problem = PROBLEMS[kernel]()
        for row in _exhaustive(kernel, problem, passes, lambda f: reference.measure(f, samples=32)["secs"]):
            yield row | {"machine": machine()}


def _exhaustive(kernel: str, problem: Problem, passes: int, measure: Callable[[Any], float]) -> Iterator[Row]:
    """Every configuration that can be launched, equally often and in shuffled passes."""
    calls = {}
    for config in problem.configs():
        try:
            problem.make(**config)()
        except triton.OutOfResources:
            continue
        calls[_name(problem, config)] = problem.make(**config)
    for number in range(passes):
        names = random.Random(number).sample(list(calls), len(calls))
        yield {"kernel": kernel, "kind": "exhaustive", "secs": {name: measure(calls[name]) for name in names}}
