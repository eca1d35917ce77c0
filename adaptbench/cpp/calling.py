"""Runs one C++ benchmark, and does what it asks of its State with the State of Python."""

import ctypes
from collections.abc import Mapping
from typing import Any

from adaptbench.cpp import abi
from adaptbench.cpp.library import Loaded
from adaptbench.engine.task import CompiledCall
from adaptbench.errors import MeasurementError, UsageError, did_you_mean


class CppFunction:
    """Stands where a Python benchmark's function would."""

    def __init__(self, library: Loaded, number: int) -> None:
        self._library, self._number, self._declared = library, number, library.benchmarks[number]

    def __call__(self, state: Any, /, **values: Any) -> None:
        choice = 0
        for axis, names in self._declared.types.items():
            choice = choice * len(names) + names.index(values[axis])
        requests = _Requests(state, {**state.options, **values})
        requests.engine = abi.Engine(requests.answer)
        run, on_gpu = self._library.handle.adaptbench_run, self._declared.device != "cpu"
        try:
            requests.engine.enter("The benchmark", run, self._number, choice, on_gpu)
        finally:
            del requests.engine  # the cycle


class _Requests:
    engine: abi.Engine

    def __init__(self, state: Any, values: Mapping[str, Any]) -> None:
        self._state, self._values = state, values
        self._stream: int | None = None
        self._texts: dict[str, bytes] = {}  # C++ reads them after the answer has returned

    def answer(self, request: str, name: str, value: abi.Value) -> None:
        state = self._state
        match request:
            case "get":
                self._get(name, value)
            case "size" | "seed" | "stream":
                value.integer = getattr(state, request) or 0
            case "set_stream":
                self._stream = int(value.read())
            case "skip":
                state.skip(name)
            case "add_flops":
                state.add_flops(value.read(), name)
            case "record":
                state.record(**{name: value.read()})
            case "run":
                self._run(*(abi.Hook * 3).from_address(value.integer))
            case _:
                getattr(state, request)(value.read())

    def _get(self, name: str, wanted: abi.Value) -> None:
        """`wanted` holds the kind and the size of the type that was asked for."""
        if name not in self._values:
            hint = did_you_mean(name, self._values)
            raise UsageError(f"state.get: the benchmark has no axis or option {name!r}.{hint}")
        value, bits = self._values[name], 8 * wanted.integer
        if wanted.kind == b"s":
            wanted.text = self._texts.setdefault(name, str(value).encode())
            return
        if wanted.kind in b"fd" and not isinstance(value, str):
            wanted.number = value
            return
        kind, low, high = {
            b"b": ("bool", 0, 2),
            b"i": (f"signed integer of {bits} bits", -(1 << bits - 1), 1 << bits - 1),
            b"u": (f"unsigned integer of {bits} bits", 0, 1 << bits),
        }.get(wanted.kind, ("number", 0, 0))
        if isinstance(value, str) or not low <= value < high or value != int(value):
            raise UsageError(f"state.get: {name} is {value!r}, which is no {kind}. Ask for another type.")
        wanted.integer = ctypes.c_longlong(int(value)).value

    def _run(self, timed: abi.Hook, reset: abi.Hook, check: abi.Hook) -> None:
        calls = [
            _Call(hook, self.engine, what) if hook.repeat else None
            for hook, what in ((timed, "The call"), (reset, "The reset"), (check, None))
        ]
        try:
            verdict = calls[2].verdict if calls[2] else None
            self._state.run(calls[0], reset=calls[1], check=verdict, stream=self._stream)
        finally:
            for call in filter(None, calls):
                call.expire()


class _Call(CompiledCall):
    def __init__(self, hook: abi.Hook, engine: abi.Engine, what: str | None) -> None:
        self._repeat, self._target, self._engine, self._what = hook.repeat, hook.target, engine, what

    def repeat(self, count: int) -> float:
        secs: float = self._repeat(self._target, count)
        if secs == abi.HAS_FAILED:
            self._engine.raise_error(self._what)
            raise MeasurementError("The benchmark went on after it had been told to leave.")
        return secs

    def verdict(self) -> bool:
        return self.repeat(1) != abi.SAID_FALSE

    def expire(self) -> None:
        """Its lambda lived on a stack that has unwound."""

        def refuse(*_: object) -> float:
            raise MeasurementError("A C++ callable cannot be called once state.run has returned.")

        self._repeat = refuse
