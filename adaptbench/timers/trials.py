"""An autotuner's trial of one configuration, which is no result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import getclosurevars
from types import FrameType
from typing import Any

from adaptbench.engine.task import Task

_AUTOTUNERS = ("triton.runtime.autotuner", "torch._inductor.", "flashinfer.autotuner", "helion.autotuner")


def is_trial(fn: object) -> bool:
    """Whether an autotuner has made it, or is asking."""
    frame: FrameType | None = sys._getframe()
    names = [str(getattr(fn, "__module__", ""))]
    while frame := frame and frame.f_back:
        names.append(str(frame.f_globals.get("__name__")))
    return any(name.startswith(_AUTOTUNERS) for name in names)


@contextmanager
def without_bookkeeping(task: Task) -> Iterator[Task]:
    """Their callables also copy and zero the arguments, which a real launch does not."""
    wrapped = _closure(task.fn, "benchmark.<locals>._callable")  # by Inductor's Benchmarker
    held = _closure(wrapped["fn"] if wrapped.keys() == {"fn"} else task.fn, "bench.<locals>.kernel_call")
    if held.keys() >= {"self", "config", "full_nargs", "args", "current"}:
        yield from _tritons(held["self"], held["config"], held["full_nargs"], held["args"], held["current"])
    elif held.keys() >= {"self", "launcher", "cpu_copies", "args", "kwargs", "stream"}:
        yield from _inductors(held)
    else:
        yield task


def _closure(fn: Any, name: str) -> dict[str, Any]:
    return dict(getclosurevars(fn).nonlocals) if getattr(fn, "__qualname__", "").endswith(name) else {}


def _tritons(tuner: Any, config: Any, named: Any, args: Any, keywords: Any) -> Iterator[Task]:
    is_open = False

    def close(error: BaseException | None = None) -> None:
        nonlocal is_open
        if is_open:
            is_open = False
            tuner.post_hook(named, exception=error)

    def reset() -> None:
        nonlocal is_open
        close()
        tuner.pre_hook(named)
        is_open = True

    def launch() -> None:
        if config.pre_hook:  # A real launch has this one too.
            config.pre_hook(named)
        tuner.fn.run(*args, **keywords)

    hooks = ("reset_to_zero", "restore_value", "user_defined_pre_hook", "user_defined_post_hook")
    try:
        yield Task(launch, reset if any(getattr(tuner, hook, True) for hook in hooks) else None)
    finally:
        close(sys.exception())


def _inductors(held: dict[str, Any]) -> Iterator[Task]:
    tuner, args, kwargs, copies = held["self"], held["args"], held["kwargs"], held["cpu_copies"]
    launcher: Callable[..., object] = held["launcher"]
    cloned: list[Any] = []

    def reset() -> None:
        tuner.restore_args_from_cpu(copies)
        cloned[:] = tuner.maybe_clone_args(copies, *args, **kwargs)
        tuner.reset_to_zero_args(*args, **kwargs)

    try:
        yield Task(
            lambda: launcher(*cloned[0], **cloned[1], stream=held["stream"]), reset, stream=held["stream"]
        )
    finally:
        tuner.restore_args_from_cpu(copies)
