"""The referee's side of one workload's memory: its own inputs, and the copy that the contestant shares."""

import random
import secrets
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Any

import numpy as np
import torch

from adaptbench.checking.arrays import Array, place
from adaptbench.checking.inputs import GUARD, GUARD_BYTES
from adaptbench.errors import UsageError
from adaptbench.sources.judging import layout as lay
from adaptbench.sources.judging.shared import LatestMemory
from adaptbench.sources.problems.problem import Problem, Workload

_QUICK_SECS = 0.02  # Inputs that take longer to make get a third of the time, and are scaled in between.
_SCALES = (0.75, 1.0)
# An input with no more distinct values, among so many, is a mask or a constant. Other values would be of
# another problem.
_MOST_MARKS, _SAMPLE = 2, 4096
_FEWEST_SORTED = 4  # values, of which one row in twelve is by chance


class Stage:
    def __init__(self, problem: Problem, workload: Workload, device: Any) -> None:
        self._problem, self._workload, self._device = problem, workload, device
        self._on_gpu, self._due_at = device.type == "cuda", 0.0
        self.origin = ""  # of the values, in words
        self._skeleton, made = self._make()
        self._slots = lay.slots_for(made, keep_strides=True)
        self._own = torch.empty(
            self._slots[-1].end if made else GUARD_BYTES, dtype=torch.uint8, device=device
        )
        self._all_own = lay.memory_of(self._own)
        self._all_own.change(GUARD)
        self.inputs = tuple(slot.tensor(lambda at, size: self._own[at : at + size]) for slot in self._slots)
        self.arrays = list(map(lay.memory_of, self.inputs))
        self._take(made)
        self._first_samples = [array.thinned(_SAMPLE).copy() for array in self.arrays]
        # Those that a trial may give other values.
        varied = [array for array in self.arrays if not _is_of_marks(array)]
        self.data = [array for array in varied if not array.dtype.is_whole]
        self.integers = [array for array in varied if array.dtype.is_whole]

    @property
    def has_scaled(self) -> bool:
        return any(scale != 1 for scale in self._scales)

    def data_with_room_for(self, factor: int) -> list[Array]:
        """But none that is sorted, since an honest search counts on that."""
        found = []
        for tensor, array in zip(self.inputs, self.arrays, strict=True):
            if array in self.data and array.size and not array.is_complex and not _is_sorted(array):
                ends = (tensor.float() if array.dtype.size == 1 else tensor).aminmax() if factor > 1 else ()
                found += [array] * all(
                    abs(end.item()) * factor < torch.finfo(tensor.dtype).max for end in ends
                )
        return found

    def arguments(self, tensors: tuple[Any, ...]) -> tuple[object, ...]:
        return lay.unpacked(self._skeleton, tensors)

    def share(self, outputs: list[Any], latest: LatestMemory) -> lay.Layout:
        """With room for outputs like the reference's."""
        described = list(map(lay.described, outputs))
        if not 0 < len(outputs) <= lay.MOST_OUTPUTS or not all(map(lay.is_plain, described)):
            raise UsageError(f"The reference must return from 1 to {lay.MOST_OUTPUTS} tensors or numbers.")
        slots = lay.slots_for(outputs, len(self._own), keep_strides=False)
        self.nbytes = slots[-1].end
        memory = latest.with_room_for(self.nbytes, self._on_gpu)
        whole = lay.memory_of(memory.piece(0, self.nbytes))
        whole.change(GUARD)
        self._theirs = whole.part((range(len(self._own)),))
        self._whole, self._output_slots = whole, slots
        self.outputs = [slot.tensor(memory.piece) for slot in slots]
        return lay.Layout(self._skeleton, self._slots, slots, described, memory.handle, memory.nbytes)

    def renew(self) -> None:
        """Other values at the same addresses. What the problem has not made anew is scaled."""
        began, unchanged = monotonic(), list(range(len(self.arrays)))
        if began >= self._due_at or not self.data:
            earlier, (skeleton, made) = self.origin, self._make()
            if skeleton == self._skeleton and lay.slots_for(made, keep_strides=True) == self._slots:
                self._take(made)
                unchanged = self._stored
            else:  # Other shapes or numbers would be another workload.
                self.origin = earlier
            secs = monotonic() - began
            self._due_at = began + 3 * secs * (secs > _QUICK_SECS)
        scale = secrets.SystemRandom().uniform(*_SCALES)  # which keeps signs, order, zeros and symmetry
        for number in unchanged:
            if (array := self.arrays[number]) in self.data and array.dtype.size > 1:
                self.inputs[number].mul_(scale / self._scales[number])
                self._scales[number] = scale
                self.origin = f"{self.origin.partition(',')[0]}, with those that had not changed scaled"

    def hand_out(self) -> None:
        """Outputs start as zeros, as SOL-ExecBench's do."""
        self._theirs.write(self._all_own)
        for output in self.outputs:
            lay.readable(output).zero_()
        place(self._on_gpu).wait()

    def has_written_to_inputs(self) -> bool:
        """Whether the contestant's latest call has, or to their guards."""
        return not self._theirs.has_bits_of(self._all_own)

    def as_handed_back(self, number: int) -> Array:
        """The contestant's copy of an input."""
        own = self.arrays[number]
        return replace(own.without_owner(), address=self._theirs.address + self._slots[number].offset)

    def changed_inputs(self) -> list[int]:
        return [n for n, own in enumerate(self.arrays) if not self.as_handed_back(n).has_bits_of(own)]

    def stray_write(self, near_inputs: bool) -> str:
        """Where the contestant's latest call has written outside an array, if it has."""
        intact = self._all_own.part((range(GUARD_BYTES),))
        for where, start in self._guards(near_inputs):
            if not self._whole.part((range(start, start + GUARD_BYTES),)).has_bits_of(intact):
                self._whole.change(GUARD)  # or the next candidate would be blamed
                return where
        return ""

    def _guards(self, near_inputs: bool) -> Iterator[tuple[str, int]]:
        for what, slots in (("input", self._slots if near_inputs else []), ("output", self._output_slots)):
            for number, slot in enumerate(slots):
                yield f"past the end of {what} {number}", slot.offset + slot.nbytes
                yield f"before the start of {what} {number}", slot.offset - GUARD_BYTES

    def _make(self) -> tuple[bytes, list[Any]]:
        seed = secrets.randbits(31)  # which no candidate can foresee
        lay.seed_generators(seed, self._device)
        random.seed(seed)
        np.random.seed(seed)
        self.origin = f"the problem's inputs with seed {seed}"
        return lay.packed(self._problem.make_inputs(self._workload, seed, self._device), self._device)

    def _take(self, made: list[Any]) -> None:
        for own, tensor in zip(self.inputs, made, strict=True):
            lay.readable(own).copy_(lay.readable(tensor))
        self._scales = [1.0] * len(made)

    @cached_property
    def _stored(self) -> list[int]:
        """The inputs that a second draw has left as they were."""
        pairs = enumerate(zip(self.arrays, self._first_samples, strict=True))
        return [number for number, (array, first) in pairs if array.thinned(_SAMPLE).has_bits_of(first)]


def _is_sorted(array: Array) -> bool:
    """Along its last axis, as far as its first row shows."""
    if not array.shape or array.shape[-1] < _FEWEST_SORTED:
        return False
    row = array.part((*[range(1)] * (len(array.shape) - 1), range(array.shape[-1]))).thinned(_SAMPLE)
    with np.errstate(invalid="ignore"):  # An empty buffer may hold anything.
        steps = np.diff(row.values().astype(float).ravel())
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _is_of_marks(array: Array) -> bool:
    values = array.thinned(_SAMPLE).values()
    return array.size > _MOST_MARKS and len(np.unique(values)) <= _MOST_MARKS
