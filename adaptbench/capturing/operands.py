"""A tensor that an operation was given, with just enough kept to make one like it."""

import math
from dataclasses import dataclass
from typing import Any

import torch

_SAMPLE = 1 << 14  # elements
_MOST_MARKS = 2  # distinct values, of a mask
_LARGEST_INDEX = 1 << 30  # Whole numbers past this are packed weights, or hashes.
_INDICES = (torch.int16, torch.int32, torch.int64)


@dataclass(frozen=True)
class Values:
    """How they are spread."""

    mean: float
    deviation: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Operand:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    device: Any
    values: Values
    real: Any  # of an index or a mask, whose values decide the work: its memory, on the host

    @classmethod
    def of(cls, tensor: Any) -> "Operand":
        sample = _sample(tensor)
        finite = sample[sample.isfinite()]
        finite = finite if len(finite) else torch.zeros(1)
        values = Values(*(float(f) for f in (finite.mean(), finite.std(correction=0), *finite.aminmax())))
        is_index = tensor.dtype in _INDICES and max(-values.low, values.high) < _LARGEST_INDEX
        is_mask = tensor.dtype == torch.bool or (tensor.ndim > 1 and len(sample.unique()) <= _MOST_MARKS)
        # A constant is drawn as it is, and a weight is kept only on request.
        is_real = is_index or (is_mask and (values.deviation or len(finite) < len(sample)))
        is_real = (is_real or tensor.dtype == torch.bool) and not isinstance(tensor, torch.nn.Parameter)
        real = memory_of(tensor).to("cpu", copy=True) if is_real else None
        return cls(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.device, values, real)

    def make(self) -> Any:
        if self.real is not None:
            memory = self.real.to(self.device, copy=True)
        else:
            values = self.values
            count = span_of(self.shape, self.strides)
            memory = draw(
                [count], self.dtype, self.device, values.mean, values.deviation, values.low, values.high
            )
        return memory.as_strided(self.shape, self.strides)

    def as_dense(self) -> tuple[tuple[int, ...], str]:
        """The shape of a contiguous tensor with its memory, and the code that makes it of that."""
        order = sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])
        tensor = torch.empty_strided(self.shape, self.strides, device="meta")
        if tensor.is_contiguous():
            return self.shape, ""
        if (permuted := tensor.permute(order)).is_contiguous():
            return tuple(permuted.shape), f".permute{tuple(map(order.index, range(len(order))))}"
        return (span_of(self.shape, self.strides),), f".as_strided({self.shape}, {self.strides})"


def draw(
    shape: list[int], dtype: Any, device: Any, mean: float, deviation: float, low: float, high: float
) -> Any:
    """Random values, spread as the model's were."""
    made_in = dtype if dtype.is_floating_point and dtype.itemsize > 1 else torch.float32
    values = torch.empty(shape, dtype=made_in, device=device).normal_(mean, deviation)
    return values.clamp_(low, high).to(dtype)


def span_of(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """The elements from its first to its last."""
    return all(shape) * (1 + sum((extent - 1) * step for extent, step in zip(shape, strides, strict=True)))


def memory_of(tensor: Any) -> Any:
    return tensor.detach().as_strided((span_of(tensor.shape, tensor.stride()),), (1,))


def distinct_bytes(tensor: Any) -> int:
    """What is repeated by a stride of 0, or by windows that overlap, counts once."""
    return int(min(tensor.numel(), span_of(tensor.shape, tensor.stride())) * tensor.element_size())


def _sample(tensor: Any) -> Any:
    sample = tensor.detach()
    while sample.numel() > _SAMPLE:
        axis = max(range(sample.ndim), key=sample.size)
        step = min(math.ceil(sample.numel() / _SAMPLE), sample.size(axis)) | 1  # odd, unlike most tiles
        sample = sample[(*[slice(None)] * axis, slice(None, None, step))]
    sample = sample.cpu().flatten()
    return (sample.real if sample.is_complex() else sample).double()
