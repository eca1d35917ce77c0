"""The `adaptbench` fixture: the side of the plugin that runs where the test does."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, cast

import pytest

from adaptbench.api.results import Result
from adaptbench.checking.rounds import bind
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, MeasurementError, NoGpuError, UsageError
from adaptbench.frameworks import dynamo
from adaptbench.measuring.execute import execute
from adaptbench.measuring.state import State
from adaptbench.pytest_plugin.configuration import configured
from adaptbench.pytest_plugin.identity import identify, position
from adaptbench.pytest_plugin.workers import SHARED, NoFigure, inherits_its_gpu
from adaptbench.record.context import imported_packages
from adaptbench.record.context_model import GpuRecord
from adaptbench.record.entry import entry
from adaptbench.record.io.encode import dumps
from adaptbench.record.redaction import redacted_entry
from adaptbench.settings import resolve, validate
from adaptbench.suite.benchmark import canonical_device
from adaptbench.suite.tracebacks import without_our_frames

_TEST_FAILED = {
    "code": "test_failed",
    "message": "The test failed after this was measured, so the callable may be wrong. Mend the test first.",
}


class Fixture:
    def __init__(self, item: pytest.Item) -> None:
        dynamo.reset()  # or earlier tests' shapes would decide what this one compiles
        self._item = item
        self._calls: Counter[str | None] = Counter()
        self._entries: list[tuple[str, Any]] = []
        self._handed_over = 0

    @property
    def has_entries(self) -> bool:
        return bool(self._entries)

    def __call__(
        self,
        fn: Callable[..., object],
        *,
        inputs: Callable[[], object] | None = None,
        reset: Callable[..., object] | None = None,
        check: Callable[..., object] | None = None,
        buffers: Callable[[], Any] | None = None,
        stream: object = None,
        backward: bool = False,
        reference: Callable[..., object] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        device: str = "gpu",
        name: str | None = None,
        items: int | None = None,
        bytes_read: int | None = None,
        bytes_written: int | None = None,
        flops: float | None = None,
        flops_dtype: object = "float32",
        record: Mapping[str, object] | None = None,
        **settings: Any,
    ) -> Result:
        """Measure `fn` as `adaptbench.measure` does. The counts are those of one call."""
        __tracebackhide__ = True
        device = canonical_device(device)
        layer = configured(self._item.config)
        resolved = resolve(layer, validate(settings, whole_run=False))
        task = Task(fn, reset, check, buffers, stream, backward, reference, rtol, atol, inputs)
        self._calls[name] += 1
        identity = identify(self._item, name, self._calls[name])

        def benchmark(state: State) -> None:
            if items is not None:
                state.set_items(items)
            if bytes_read is not None:
                state.add_reads(bytes_read)
            if bytes_written is not None:
                state.add_writes(bytes_written)
            if flops is not None:
                state.add_flops(flops, dtype=flops_dtype)
            state.record(**(record or {}))
            state.run(**vars(task))

        try:
            if device == "gpu" and inherits_its_gpu(self._item.config):
                _run_once(task)
                self._entries.append(("skipped", identity | {"reason": SHARED}))
                return cast(Result, NoFigure())
            body = execute(benchmark, name=identity["name"], device=device, settings=resolved)
        except BaseException as error:
            error.with_traceback(without_our_frames(error.__traceback__))
            if isinstance(error, UsageError | NoGpuError) or not isinstance(error, Exception):
                raise
            # pytest prints the traceback.
            cause = str(error) if isinstance(error, AdaptbenchError) else f"{type(error).__name__}: {error}"
            self._entries.append(("failures", identity | {"error": cause, "traceback": None}))
            raise

        assert body is not None
        result = Result(entry(body, **identity, settings=resolved.differences(resolve(layer))))
        self._entries.append(("specializations", result.record))
        if resolved.strict and result.warnings:
            raise MeasurementError(f"strict is set, and there is a warning. {result.warnings[0]}")
        return result

    def hand_over(self, *, test_failed: bool) -> str | None:
        """What was measured since the last time, as JSON, which any reporter can carry."""
        pending, self._handed_over = self._entries[self._handed_over :], len(self._entries)
        items = []
        for kind, made in pending:
            if test_failed and kind == "specializations":
                made = made | {"warnings": [*made["warnings"], _TEST_FAILED]}
            used = made.get("gpu")
            items.append(
                {
                    "kind": kind,
                    "entry": redacted_entry(made),
                    "position": position(self._item),
                    "worker": getattr(self._item.config, "workerinput", {}).get("workerid"),
                    "gpu": used and _gpus().get(used["uuid"]),
                    "packages": imported_packages(),
                }
            )
        return dumps(items).decode() if items else None


def _run_once(task: Task) -> None:
    """Launch and check, and time nothing."""
    _gpus()  # a missing GPU is an error here too
    bound, checks = bind(task, resolve({"hot": True, "restore": False}), True, lambda: 0, "none")
    checks.start()
    if bound.reset:
        bound.reset()
    bound.launch()
    _synchronize()
    checks.after_warm_up_call(1)


def _synchronize() -> None:
    from adaptbench.backends.cuda import info

    if not info.context_is_usable():  # it finds out by waiting for the GPU
        raise MeasurementError("A kernel's error, such as an illegal access, ended the CUDA context.")


@cache
def _gpus() -> dict[str, GpuRecord]:
    from adaptbench.backends.cuda import info

    return {gpu["uuid"]: gpu for gpu in info.visible_gpus()}
