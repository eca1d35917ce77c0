"""The process that has one candidate. It makes the calls that the referee asks for, and times some."""

import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import torch
from msgspec.structs import replace

from adaptbench.checking.arrays import Array, place
from adaptbench.cpp import heartbeat
from adaptbench.engine.progress import Listener
from adaptbench.engine.task import ALL_STREAMS
from adaptbench.frameworks import dynamo
from adaptbench.measuring.execute import execute
from adaptbench.measuring.state import State
from adaptbench.measuring.warmth import Warmer
from adaptbench.record.capture_model import Touch
from adaptbench.sources.judging import layout as lay
from adaptbench.sources.judging.channel import (
    Call,
    Channel,
    Described,
    Done,
    Enter,
    Gone,
    LookAgain,
    Returned,
)
from adaptbench.sources.judging.roles import Part
from adaptbench.sources.judging.shared import LatestMemory
from adaptbench.sources.problems.problem import Entrant, Problem
from adaptbench.workers.failures import failure_from
from adaptbench.workers.jobs import Failed, Job, Launched, Measured, Outcome, Skipped

# As they were before a candidate could replace them.
_CLOCKS = {
    name: getattr(time, name) for name in ("perf_counter", "monotonic", "time", "thread_time", "sleep")
}
_LATER_SECS = 0.1  # by when work that was left to a thread has shown


class Contestant(Part):
    def __init__(self, problem: Problem, folder: Path) -> None:
        super().__init__(problem, folder)
        self._entrant: Entrant | None = None
        self._memory = LatestMemory()

    def measure(self, job: Job, listener: Listener, correction: object) -> Outcome:
        """It is Skipped if the referee has ended the round. A job `aside` only compiles."""
        device = lay.torch_device(job.case.device)
        try:
            self._entrant = entrant = self._entrant or self._build(job.case.options, device)
        except (Exception, SystemExit) as error:
            return replace(failure_from(error), fault="build")
        finally:
            vars(time).update(_CLOCKS)
        if job.kind == "aside":
            return self._rehearse(entrant, device)
        warmth = self.problem.workloads[job.case.options["workload"]].warmth
        with closing(Channel(self.folder, "contestant")) as channel, suppress(Gone):
            try:
                return _Turns(entrant, channel, self.folder, self._memory, device).measure(
                    job, listener, warmth
                )
            except Exception as error:
                is_tritons = type(error).__module__.startswith("triton.")
                return replace(failure_from(error), fault="build" if is_tritons else None)
        return Skipped("")

    def _build(self, options: dict[str, Any], device: Any) -> Entrant:
        problem = self.load()
        if options["file"] is None:
            return Entrant(problem.reference(device))
        os.environ["TORCH_EXTENSIONS_DIR"] = options["build"]  # since many have one name
        return problem.candidate(Path(options["file"]), Path(options["build"]), device)

    def _rehearse(self, entrant: Entrant, device: Any) -> Launched | Failed:
        """Triton compiles at a kernel's first launch. What goes wrong here will again, when it counts."""
        with suppress(Exception):
            for index in lay.Layout.saved_in(self.folder):  # The reference has run those that count.
                heartbeat.beat()  # An autotuner takes its time for each.
                dynamo.reset()
                slots = lay.Layout.load(self.folder, index).outputs if entrant.takes_outputs else []
                outputs = [torch.zeros(slot.shape, dtype=slot.dtype, device=device) for slot in slots]
                entrant.function(
                    *self.problem.make_inputs(self.problem.workloads[index], 0, device), *outputs
                )
        return Launched()


class _Turns:
    """Before each timed call, the engine's `reset` hands over the last outputs and waits for new inputs."""

    def __init__(
        self, entrant: Entrant, channel: Channel, folder: Path, memory: LatestMemory, device: Any
    ) -> None:
        self._entrant, self._channel, self._folder, self._memory = entrant, channel, folder, memory
        self._device, self._on_gpu = device, device.type == "cuda"
        self._arguments: tuple[object, ...] | None = None  # of the call that is due
        self._outputs: list[Any] | None = None  # of the latest call
        self._found: tuple[list[Described], list[Array]] | None = None  # of those
        self._first_call_secs: float | None = None

    def measure(self, job: Job, listener: Listener, warmth: Sequence[Touch]) -> Measured:
        warm = Warmer() if warmth and self._on_gpu else None

        def reset() -> None:
            self._obey()
            if warm:
                warm(warmth, list(map(lay.memory_of, self._inputs)))

        def benchmark(state: State) -> None:
            state.run(self._call, reset=reset, stream=ALL_STREAMS if self._on_gpu else None)

        case = job.case
        self._obey()  # The trials come first.
        body = execute(
            benchmark,
            name=case.name,
            device=case.device,
            settings=case.settings,
            listener=listener,
            round_settings=job.settings,
            extras=job.extras,
        )
        assert body is not None
        if self._arguments is not None:
            self._call()
        self._obey(is_last=True)
        body["first_call_secs"] = self._first_call_secs
        return Measured(body["time_secs"]["median"], body)

    def _obey(self, is_last: bool = False) -> None:
        """Until a timed call is due, or the referee is done."""
        while self._arguments is None:
            if self._outputs is not None:
                self._hand_over(is_last)
            match self._channel.receive():
                case Enter(workload):
                    self._enter(workload)
                case LookAgain():
                    sleep(_LATER_SECS)
                case Call(seed, is_timed, may_refuse):
                    self._prepare(seed)
                    if may_refuse:
                        self._outputs = []
                        with suppress(Exception):
                            self._call()
                    elif not is_timed:
                        self._call_untimed()
                case Done():
                    return

    def _enter(self, workload: int) -> None:
        dynamo.reset()  # or earlier shapes would decide what this one compiles
        self._outputs = self._found = self._first_call_secs = None
        # These hold the memory, which may have to be closed.
        self._inputs = self._buffers = self._targets = self._destinations = list[Any]()
        self._layout = layout = lay.Layout.load(self._folder, workload)
        memory = self._memory.opened(layout.nbytes, self._on_gpu, layout.handle)
        self._inputs, self._buffers = (
            [slot.tensor(memory.piece) for slot in slots] for slots in (layout.inputs, layout.outputs)
        )
        self._targets = list(map(lay.memory_of, self._buffers))

    def _prepare(self, seed: int) -> None:
        self._outputs, self._found = None, None
        self._destinations = [buffer.detach() for buffer in self._buffers] * self._entrant.takes_outputs
        self._arguments = (*lay.unpacked(self._layout.skeleton, self._inputs), *self._destinations)
        lay.seed_generators(seed, self._device)

    def _call_untimed(self) -> None:
        began = perf_counter()
        self._call()
        if self._first_call_secs is None:
            place(self._on_gpu).wait()
            self._first_call_secs = perf_counter() - began

    def _call(self) -> None:
        arguments, self._arguments = self._arguments, None
        assert arguments is not None
        returned = self._entrant.function(*arguments)
        vars(time).update(_CLOCKS)
        self._outputs = self._destinations or lay.flattened(returned)
        if self._on_gpu:  # It is free behind the gate, and would time any work that waited to be looked at.
            self._found = self._look()

    def _look(self) -> tuple[list[Described], list[Array]]:
        outputs = self._outputs or []
        described = list(map(lay.described, outputs[: lay.MOST_OUTPUTS + 1]))
        return described, list(map(lay.memory_of, outputs)) if described == self._layout.described else []

    def _hand_over(self, is_last: bool) -> None:
        described, arrays = self._found or self._look()
        for target, array in zip(self._targets, arrays, strict=False):
            if target != array:
                target.write(array.moved(on_gpu=self._on_gpu))
        place(self._on_gpu).wait()
        self._channel.send(Returned(described, is_last))
