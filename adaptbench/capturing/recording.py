"""Hears each of a step's operations, and notes its tensors, its module and the state of the cache."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from types import FrameType
from typing import Any

import torch
from torch.utils import _pytree as trees

from adaptbench.capturing import counting
from adaptbench.capturing.calls import Call, Kind, Place, Scope, Use
from adaptbench.capturing.hearing import hearing
from adaptbench.capturing.operands import Operand, distinct_bytes, span_of
from adaptbench.measuring.warmth import CacheHistory
from adaptbench.record.capture_model import Touch

_MODULE_CALL = torch.nn.Module._call_impl.__code__


class Recorder:
    """`mark` is called between any two of `spans`, which are None for its own work."""

    def __init__(self, mark: Callable[[], object], device: Any, cache_bytes: int) -> None:
        self.calls: list[Call] = []
        self.spans: list[Call | None] = []
        self.is_on = False  # While it is not, it only learns the modules of a backward pass to come.
        self._mark, self._device, self._cache = mark, device, CacheHistory(cache_bytes)
        self._kinds: dict[object, Kind] = {}
        self._storages: dict[int, int] = {}
        self._weights: dict[int, Any] = {}
        self._of_weights: set[int] = set()
        self._numbers = count()
        self._stack: list[tuple[FrameType, Scope]] = []
        self._nodes: dict[int, Scope | None] = {}

    @contextmanager
    def listening(self) -> Iterator[None]:
        try:
            with hearing(self._hear):
                yield
        finally:
            self._stack.clear()

    def begin(self) -> None:
        self.is_on = True
        self._begin_span(Call(None, is_backward=False))

    def end(self) -> None:
        self.is_on = False
        self._begin_span(None)

    def _begin_span(self, call: Call | None) -> None:
        self._mark()
        self.spans.append(call)
        self.calls += [call] if call else []

    def _hear(self, operation: Any, args: Any, kwargs: Any) -> Any:
        scope, is_backward = self._scope()
        if not self.is_on:
            return operation(*args, **kwargs)
        call, tensors = (
            Call(scope, is_backward),
            list({id(t): t for t in counting.tensors_in((args, kwargs))}.values()),
        )
        if hasattr(operation, "_schema") and all(map(_is_plain, tensors)):
            self._begin_span(None)
            call.kind = self._kind(operation, args, kwargs, tensors)
        before = [(self._storage(tensor), _layout(tensor)) for tensor in tensors] if call.kind else []
        self._begin_span(call)
        returned = operation(*args, **kwargs)
        # A bare launch is taken to be of the module that has just made its output.
        self._begin_span(Call(scope, is_backward))
        if call.kind and all(map(_is_plain, outputs := counting.tensors_in(returned))):
            if not call.kind.paths:
                call.kind.flops = counting.flops_of(operation, args, kwargs, returned)
                leaves, _ = trees.tree_flatten_with_path(returned)
                call.kind.paths = [trees.keystr(path) for path, leaf in leaves if torch.is_tensor(leaf)]
            self._note_tensors(
                call, counting.traffic(operation, args, kwargs, outputs), tensors, before, outputs
            )
        else:
            call.kind = None
        return returned

    def _scope(self) -> tuple[Scope | None, bool]:
        """By Python's stack, since hooks would change what torch.compile makes."""
        if (node := torch._C._current_autograd_node()) is not None:
            return self._nodes.get(node._sequence_nr()), True
        frames, frame = [], sys._getframe().f_back
        while frame:
            frames += [frame] if frame.f_code is _MODULE_CALL else []
            frame = frame.f_back
        for depth, frame in enumerate(reversed(frames)):
            if depth >= len(self._stack) or self._stack[depth][0] is not frame:
                parent, module = self._stack[depth - 1][1] if depth else None, frame.f_locals["self"]
                self._stack[depth:] = [(frame, Scope(type(module).__name__, parent))]
                for name, buffer in module._buffers.items():  # Quantized weights are kept in these.
                    is_saved = name not in module._non_persistent_buffers_set and type(buffer) is torch.Tensor
                    if is_saved and _is_plain(buffer) and buffer.dtype != torch.bool:
                        self._weights[self._storage(buffer)] = buffer
        del self._stack[len(frames) :]
        scope = self._stack[-1][1] if frames else None
        self._nodes.setdefault(torch.autograd._get_sequence_nr() - 1, scope)  # which autograd has just made
        return scope, False

    def _kind(self, operation: Any, args: Any, kwargs: Any, tensors: list[Any]) -> Kind:
        places = {id(tensor): Place(number) for number, tensor in enumerate(tensors)}

        def plain(leaf: object) -> object:
            return None if isinstance(leaf, torch.Generator) else places.get(id(leaf), leaf)

        arguments = trees.tree_map(plain, (args, kwargs))
        key = operation, repr(arguments), *((*_layout(tensor)[1:], tensor.device) for tensor in tensors)
        if key not in self._kinds:
            self._kinds[key] = Kind(operation, arguments, list(map(Operand.of, tensors)))
        return self._kinds[key]

    def _note_tensors(
        self, call: Call, traffic: Any, tensors: list[Any], before: list[Any], outputs: list[Any]
    ) -> None:
        assert call.kind is not None
        for tensor, (storage, layout) in zip(tensors, before, strict=True):
            if isinstance(tensor, torch.nn.Parameter):
                self._weights[storage] = tensor
            nbytes, is_read, is_written = traffic[id(tensor)]
            call.inputs.append(
                Use(
                    storage,
                    layout,
                    nbytes,
                    is_read,
                    is_written,
                    self._weights.get(storage),
                    storage in self._of_weights,
                )
            )
        addresses = {tensor.untyped_storage().data_ptr() for tensor in tensors}
        for tensor in outputs:
            if is_new := (address := tensor.untyped_storage().data_ptr()) not in addresses:
                self._storages[address] = next(self._numbers)
                call.made.add(self._storages[address])
            call.outputs.append(
                Use(
                    self._storage(tensor), _layout(tensor), distinct_bytes(tensor), False, is_new, None, False
                )
            )
        if call.inputs and all(use.weight is not None or use.is_of_weights for use in call.inputs):
            self._of_weights |= call.made
        operation, writes = call.kind.operation, any(use.is_written for use in call.inputs)
        is_view = outputs and not call.made and (not writes or torch.Tag.inplace_view in operation.tags)
        if is_view or counting.only_allocates(operation):
            self.spans[-2] = None
            return
        touches = []
        for number, (tensor, use) in enumerate(
            zip((*tensors, *outputs), (*call.inputs, *call.outputs), strict=True)
        ):
            if tensor.device == self._device and use.nbytes and (use.is_read or use.is_written):
                start, size = (
                    tensor.data_ptr(),
                    span_of(tensor.shape, tensor.stride()) * tensor.element_size(),
                )
                touches.append(
                    (
                        range(start, start + size),
                        Touch(number if number < len(tensors) else None, use.nbytes, use.is_written),
                    )
                )
        call.warmth = self._cache.hear(touches)

    def _storage(self, tensor: Any) -> int:
        return self._storages.setdefault(tensor.untyped_storage().data_ptr(), next(self._numbers))


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), tensor.dtype


def _is_plain(tensor: Any) -> bool:
    is_strided = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    has_numbers = not re.search(r"float4|bits|uint[1-7]$|int[1-7]$", str(tensor.dtype))
    return is_strided and has_numbers and (tensor.is_cuda or tensor.is_cpu) and not tensor._is_zerotensor()
