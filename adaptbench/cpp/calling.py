"""Runs one C++ benchmark, and does what it asks of its State with the State of Python."""

import ctypes
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from adaptbench import parsers
from adaptbench.backends import open_backend
from adaptbench.cpp import abi, leftovers
from adaptbench.cpp.library import Loaded
from adaptbench.cpp.views import view, without_uploads
from adaptbench.engine.task import CompiledCall
from adaptbench.errors import MeasurementError, UsageError, did_you_mean
from adaptbench.record.model import MeasurementRecord


class CppFunction:
    """Stands where a Python benchmark's function would."""

    def __init__(self, library: Loaded, number: int) -> None:
        self._library, self._number, self._declared = library, number, library.benchmarks[number]
        self._on_gpu = self._declared.device != "cpu"
        self._latest: _Requests | None = None

    def __call__(self, state: Any, /, **values: Any) -> None:
        requests = _Requests(state, {**state.options, **values})
        self._enter(requests)
        self._latest = requests

    def check_leftovers(self, record: MeasurementRecord) -> None:
        """Raise if the latest round, whose record this is, timed the call on what earlier calls had left."""
        latest = self._latest
        assert latest is not None
        settings, is_restored = latest.state.settings, latest.has_reset or record["method"].get("restored")
        # With `launches`, the ranks of a collective have agreed on a number of calls.
        if is_restored or not settings.restore or settings.launches is not None:
            return

        def set_up(take: Callable[[CompiledCall, int], None]) -> None:
            with suppress(MeasurementError):  # It may be unable to run twice, or count its calls.
                self._enter(_Rehearsal(latest, take))

        leftovers.check(record, set_up, open_backend("gpu" if self._on_gpu else "cpu"))

    def _enter(self, requests: "_Requests") -> None:
        choice = 0
        for axis, names in self._declared.types.items():
            choice = choice * len(names) + names.index(requests.values[axis])
        requests.engine = abi.Engine(requests.answer)
        run = self._library.handle.adaptbench_run
        try:
            requests.engine.enter("The benchmark", run, self._number, choice, self._on_gpu)
        finally:
            del requests.engine  # the cycle


class _Requests:
    engine: abi.Engine

    def __init__(self, state: Any, values: Mapping[str, Any]) -> None:
        self.state, self.values = state, values
        self.has_reset = False
        self._stream: int | None = None
        self._texts: dict[str, bytes] = {}  # C++ reads them after the answer has returned
        self._arrays: dict[str, list[Any]] = {}  # by role
        self._named: list[weakref.ref[Any]] = []
        self._reference = abi.Hook()
        self._tolerances: dict[str, abi.Scalar] = {}

    def answer(self, request: str, name: str, value: abi.Value) -> None:
        state = self.state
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
            case "array":
                self._arrays.setdefault(name, []).append(view(abi.Array.from_address(value.integer), name))
            case "moved":
                for array in self._named:
                    array().is_gone = True  # type: ignore[union-attr]
                raise UsageError(
                    "An input or an output has moved or changed its size during state.run. Give it its size "
                    "in the set-up, and write into it."
                )
            case "reference":
                self._reference = abi.Hook.from_buffer_copy(abi.Hook.from_address(value.integer))
            case "tolerance":
                self._tolerances[name] = parsers.parse(name, parsers.number(0), value.read())
            case "run":
                self._run(*(abi.Hook * 3).from_address(value.integer))
            case _:
                getattr(state, request)(value.read())

    def _get(self, name: str, wanted: abi.Value) -> None:
        """`wanted` holds the kind and the size of the type that was asked for."""
        if name not in self.values:
            hint = did_you_mean(name, self.values)
            raise UsageError(f"state.get: the benchmark has no axis or option {name!r}.{hint}")
        value, bits = self.values[name], 8 * wanted.integer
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
        inputs, outputs = self._arrays.pop("input", []), self._arrays.pop("output", [])
        answers = self._arrays["answer"] = []
        # The engine can reach this object from the reference, and must not take the outputs for its inputs.
        self._named = [*map(weakref.ref, inputs + outputs)]
        for array in inputs:
            array.is_input = True  # A flag that the call reads and sets again would pass for an output.
        self.has_reset = bool(reset.repeat)
        call = _Call(timed, self.engine, "The call", inputs, outputs)
        resetting = _Call(reset, self.engine, "The reset") if reset.repeat else None
        checking = _Call(check, self.engine, None) if check.repeat else None
        reference = None
        if self._reference.repeat:
            read = without_uploads(inputs)
            reference = _Reference(self._reference, self.engine, "The reference", read, answers)
        try:
            self.state.run(
                call,
                reset=resetting,
                check=checking.verdict if checking else None,
                stream=self._stream,
                reference=reference,
                **self._tolerances,
            )
        finally:
            for used in filter(None, (call, resetting, checking, reference)):
                used.expire()


class _Rehearsal(_Requests):
    """The same set-up once more. It counts nothing, and hands its call to `take`."""

    def __init__(self, earlier: _Requests, take: Callable[[CompiledCall, int], None]) -> None:
        super().__init__(earlier.state, earlier.values)
        self._take = take

    def answer(self, request: str, name: str, value: abi.Value) -> None:
        if request in ("get", "size", "seed", "stream", "set_stream", "run"):
            super().answer(request, name, value)

    def _run(self, timed: abi.Hook, reset: abi.Hook, check: abi.Hook) -> None:
        stream = self.state.stream if self._stream is None else self._stream
        self._take(_Call(timed, self.engine, "The call"), int(stream or 0))


class _Call(CompiledCall):
    """The engine finds its arrays among its attributes."""

    def __init__(
        self,
        hook: abi.Hook,
        engine: abi.Engine,
        what: str | None,
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
    ) -> None:
        self._repeat, self._target, self._engine, self._what = hook.repeat, hook.target, engine, what
        self.inputs, self._outputs = inputs, outputs

    def __call__(self) -> object:
        self.repeat(1)
        return self.outputs()

    def outputs(self) -> object:
        return self._outputs[0] if len(self._outputs) == 1 else tuple(self._outputs) or None

    def repeat(self, count: int) -> float:
        secs: float = self._repeat(self._target, count)
        if secs == abi.HAS_FAILED:
            self._engine.raise_error(self._what)
            raise MeasurementError("The benchmark went on after it had been told to leave.")
        return secs

    def verdict(self) -> bool:
        return self.repeat(1) != abi.SAID_FALSE

    def expire(self) -> None:
        """Its lambda and its arrays lived on a stack that has unwound."""

        def refuse(*_: object) -> float:
            raise MeasurementError("A C++ callable cannot be called once state.run has returned.")

        self._repeat, self.inputs, self._outputs = refuse, (), ()


class _Reference(_Call):
    """Each call shows its answer anew, in memory that lasts until the next."""

    _outputs: list[Any]

    def __call__(self) -> object:
        try:
            return super().__call__()
        finally:
            self._outputs.clear()
