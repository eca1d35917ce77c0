"""A call's arguments and outputs, as tensors at known places in one block of memory."""

import io
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from adaptbench.checking.arrays import Array
from adaptbench.checking.inputs import ALIGNMENT, GUARD_BYTES
from adaptbench.checking.views import view_of
from adaptbench.sources.judging.channel import Described

MOST_OUTPUTS = 200  # whose descriptions fit in one message
_PLAIN = "tensor"


class Slot(NamedTuple):
    """One tensor's place. It has a guard on either side."""

    offset: int
    nbytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any

    @property
    def end(self) -> int:
        """Where the next one's first guard may begin."""
        return -(-(self.offset + self.nbytes + GUARD_BYTES) // ALIGNMENT) * ALIGNMENT

    def tensor(self, piece: Callable[[int, int], Any]) -> Any:
        return piece(self.offset, self.nbytes).view(self.dtype).as_strided(self.shape, self.strides)


@dataclass(frozen=True)
class Layout:
    skeleton: bytes  # the arguments, without their tensors
    inputs: list[Slot]
    outputs: list[Slot]
    described: list[Described]  # the reference's outputs
    handle: bytes  # of the memory, and its size
    nbytes: int

    def save(self, folder: Path, workload: int) -> None:
        (folder / f"layout-{workload}").write_bytes(pickle.dumps(self))

    @staticmethod
    def saved_in(folder: Path) -> list[int]:
        return sorted(int(file.name.removeprefix("layout-")) for file in folder.glob("layout-*"))

    @staticmethod
    def load(folder: Path, workload: int) -> "Layout":
        layout: Layout = pickle.loads((folder / f"layout-{workload}").read_bytes())
        return layout


def slots_for(tensors: Iterable[Any], start: int = 0, *, keep_strides: bool) -> list[Slot]:
    slots: list[Slot] = []
    for tensor in tensors:
        shape, strides = tuple(tensor.shape), tensor.stride()
        if not keep_strides or any(
            extent > 1 and not step for extent, step in zip(shape, strides, strict=True)
        ):
            strides = torch.empty(shape, device="meta").stride()
        count = 1 + sum((extent - 1) * step for extent, step in zip(shape, strides, strict=True))
        offset = (slots[-1].end if slots else start) + GUARD_BYTES
        slots.append(Slot(offset, count * tensor.element_size() * all(shape), shape, strides, tensor.dtype))
    return slots


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, device: Any) -> None:
        super().__init__(file)
        self.tensors: list[Any] = []
        self._device, self._places = device, dict[int, int]()

    def persistent_id(self, value: Any) -> object:
        if not isinstance(value, torch.Tensor):
            return None
        if value.device.type != self._device.type:  # such as sizes on the host, whose pickle holds an address
            return value.tolist(), tuple(value.shape), value.dtype
        if (place := self._places.setdefault(id(value), len(self.tensors))) == len(self.tensors):
            self.tensors.append(value)
        return place, isinstance(value, torch.nn.Parameter), value.requires_grad


class _Unpacker(pickle.Unpickler):
    tensors: Sequence[Any]

    def persistent_load(self, saved: Any) -> object:
        if isinstance(saved[2], torch.dtype):
            return torch.tensor(saved[0], dtype=saved[2]).reshape(saved[1])
        place, is_parameter, needs_gradient = saved
        tensor = self.tensors[place].detach()
        return (
            torch.nn.Parameter(tensor, needs_gradient)
            if is_parameter
            else tensor.requires_grad_(needs_gradient)
        )


def packed(arguments: tuple[object, ...], device: Any) -> tuple[bytes, list[Any]]:
    """Their skeleton, and their tensors on that device, whatever objects hold those."""
    packer = _Packer(skeleton := io.BytesIO(), device)
    packer.dump(arguments)
    return skeleton.getvalue(), [tensor.detach() for tensor in packer.tensors]


def unpacked(skeleton: bytes, tensors: Sequence[Any]) -> tuple[object, ...]:
    """All objects are new, so that no call finds what an earlier one has done to them."""
    unpacker = _Unpacker(io.BytesIO(skeleton))
    unpacker.tensors = tensors
    arguments: tuple[object, ...] = unpacker.load()
    return arguments


def flattened(returned: Any) -> list[Any]:
    """The outputs in a fixed order, with numbers as tensors."""
    if type(returned) is torch.Tensor:
        return [returned.resolve_conj().resolve_neg()]
    if isinstance(returned, Mapping):
        returned = [returned[key] for key in sorted(returned, key=str)]
    if isinstance(returned, tuple | list):
        return [leaf for part in returned for leaf in flattened(part)]
    if isinstance(returned, int | float):
        return [torch.tensor(returned, dtype=torch.float64 if isinstance(returned, float) else None)]
    return [] if returned is None else [returned]


def pattern_of(returned: object) -> object:
    """What was returned, with the types of its outputs in their places."""
    if isinstance(returned, Mapping):
        return {key: pattern_of(returned[key]) for key in sorted(returned, key=str)}
    if isinstance(returned, tuple | list):
        return (tuple if isinstance(returned, tuple) else list)(map(pattern_of, returned))
    return None if returned is None else type(returned)


def refilled(pattern: Any, leaves: Iterator[Any]) -> object:
    if isinstance(pattern, dict):
        return {key: refilled(part, leaves) for key, part in pattern.items()}
    if isinstance(pattern, tuple | list):
        return type(pattern)(refilled(part, leaves) for part in pattern)
    return pattern and (next(leaves).item() if issubclass(pattern, int | float) else next(leaves))


def described(leaf: Any) -> Described:
    if type(leaf) not in (torch.Tensor, torch.nn.Parameter):
        return Described(type(leaf).__name__[:100])
    if leaf.layout != torch.strided or leaf.is_nested:
        return Described("sparse or nested tensor")
    return Described(_PLAIN, tuple(leaf.shape), str(leaf.dtype).removeprefix("torch."), leaf.device.type)


def is_plain(output: Described) -> bool:
    return output.kind == _PLAIN


def readable(tensor: Any) -> Any:
    """As bytes, where we cannot compute with its dtype."""
    return tensor if tensor.element_size() > 1 or view_of(tensor) else tensor.view(torch.uint8)


def memory_of(tensor: Any) -> Array:
    if (array := view_of(readable(tensor))) is None:
        raise ValueError(f"A {tensor.dtype} tensor on {tensor.device} has no memory that can be read.")
    return array


def seed_generators(seed: int, device: Any) -> None:
    """torch.manual_seed takes a millisecond, for the devices that are not there."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


def generator_state(device: Any) -> bytes:
    on_gpu = device.type == "cuda"
    return bytes((torch.cuda.get_rng_state(device) if on_gpu else torch.get_rng_state()).numpy())


def torch_device(device: str) -> Any:
    return torch.device("cuda", torch.cuda.current_device()) if device == "gpu" else torch.device("cpu")
