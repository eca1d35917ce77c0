"""backward=True: a PyTorch forward pass, split into an untimed reset and the backward pass to time."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from adaptbench.errors import UsageError

Call = Callable[..., object]


def split(forward: Call, reset: Call | None = None) -> tuple[Call, Call]:
    """Return the call to time and the reset that must come before each one.

    The returned reset hands all its arguments to both `reset` and `forward`.
    """
    if (torch := sys.modules.get("torch")) is None:
        raise UsageError("backward=True times a PyTorch backward pass, but torch has not been imported.")
    passes = _Passes(torch, forward, reset)
    return passes.backward, passes.prepare


def single_threaded() -> AbstractContextManager[object]:
    """Keep autograd on this thread: an NVTX range covers only what its own thread launches."""
    torch = sys.modules.get("torch")
    return torch.autograd.set_multithreading_enabled(False) if torch else nullcontext()


class _Passes:
    def __init__(self, torch: Any, forward: Call, reset: Call | None) -> None:
        self._torch, self._forward, self._reset = torch, forward, reset
        self._outputs: list[Any] = []
        self._seeds: list[Any] = []
        self._seed_state: list[object] = []
        self._leaves: dict[int, Any] = {}  # those of the latest pass, by id
        self._hidden: dict[tuple[int, ...], dict[int, Any]] = {}  # leaves in checkpoints, by set of arguments

    def prepare(self, *arguments: object) -> None:
        if self._torch.is_inference_mode_enabled():
            raise UsageError("backward=True cannot work under torch.inference_mode(). Measure outside it.")
        if self._reset:
            self._reset(*arguments)
        # The last pass's memory goes first, so that this one can reuse it.
        self._outputs = []
        for leaf in self._leaves.values():
            leaf.grad = None
        with self._torch.enable_grad():
            returned = self._forward(*arguments)
        outputs = self._differentiable(returned)
        if not outputs:
            raise UsageError(
                f"backward=True needs a tensor that requires grad, but the function returned "
                f"{type(returned).__name__} with none. Return the forward pass's output, from inputs or "
                "weights with requires_grad=True, and leave backward() to adaptbench."
            )
        key = tuple(map(id, arguments))
        first = key not in self._hidden
        hidden = self._hidden.setdefault(key, {})
        self._leaves = {}
        self._clear([*outputs, *hidden.values()], hidden if first else None)
        self._seed(outputs)
        self._outputs = outputs

    def backward(self, *_: object) -> None:
        outputs, self._outputs = self._outputs, []
        if not outputs:
            raise UsageError("backward=True needs a forward pass before each launch, and none was run.")
        try:
            self._torch.autograd.backward(outputs, self._seeds)
        except RuntimeError as error:
            if "backward through the graph a second time" not in str(error):
                raise
            raise UsageError(
                "backward=True needs a new autograd graph from each call, but part of this one was used "
                "before. Compute all of the forward pass inside the function, or detach() what is made "
                "outside it, and do not call backward() there."
            ) from None

    def _differentiable(self, value: Any) -> list[Any]:
        if isinstance(value, self._torch.Tensor):
            return [value] if value.requires_grad else []
        if isinstance(value, Mapping):
            value = list(value.values())
        elif dataclasses.is_dataclass(value):
            value = [getattr(value, field.name) for field in dataclasses.fields(value)]
        items = value if isinstance(value, tuple | list) else ()
        return list({id(found): found for item in items for found in self._differentiable(item)}.values())

    def _seed(self, outputs: list[Any]) -> None:
        """Ones, as for `output.sum()`. They are remade only for other shapes, or if a pass wrote to them."""
        shapes = [(output.shape, output.dtype, output.device) for output in outputs]
        if self._seed_state != [shapes, [seed._version for seed in self._seeds]]:
            self._seeds = [self._torch.ones_like(output) for output in outputs]
            self._seed_state = [shapes, [seed._version for seed in self._seeds]]

    def _clear(self, outputs: list[Any], hidden: dict[int, Any] | None) -> None:
        """Drop the gradient of each leaf below `outputs`, once a pass."""
        leaves = [output for output in outputs if output.grad_fn is None]
        for node in _nodes(outputs):
            if type(node).__name__ == "AccumulateGrad":
                leaves.append(node.variable)
            elif hidden is not None and hasattr(node, "run_function"):
                node.run_function = self._revealing(node.run_function, hidden)
        for leaf in leaves:
            if id(leaf) not in self._leaves:
                self._leaves[id(leaf)] = leaf
                leaf.grad = None

    def _revealing(self, segment: Call, hidden: dict[int, Any]) -> Call:
        """A reentrant checkpoint keeps its weights out of the graph until the backward pass reruns it."""

        def rerun(*inputs: object) -> object:
            returned = segment(*inputs)
            known = set(self._leaves)
            # The inputs are copies whose gradients the checkpoint hands on, and are not worth keeping.
            copies = set(map(id, inputs))
            self._clear(self._differentiable(returned), hidden)
            for key in set(self._leaves) - known:
                if key in copies:
                    del self._leaves[key]
                else:
                    hidden[key] = self._leaves[key]
            return returned

        return rerun


def _nodes(outputs: list[Any]) -> Iterator[Any]:
    waiting, seen = [output.grad_fn for output in outputs], {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield node
            waiting.extend(below for below, _ in node.next_functions)
