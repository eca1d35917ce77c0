"""backward=True: a PyTorch forward pass, split into an untimed reset and the backward pass to time."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from adaptbench.errors import UsageError

Call = Callable[..., object]

_UPSTREAM_PERIOD = 65_537  # a prime, so that no two rows are alike; and quick to draw


@dataclasses.dataclass
class Gradients:
    """What a backward pass gives: the `.grad` of these tensors."""

    leaves: Iterable[Any]


def split(forward: Call) -> tuple[Call, Call]:
    """Return the call to time, and the one that must come before it each time, with the arguments."""
    passes = _Passes(_torch(), forward)
    return passes.backward, passes.prepare


def with_gradients(wanted: bool) -> AbstractContextManager[object]:
    return _torch().enable_grad() if wanted else nullcontext()


def _torch() -> Any:
    if (torch := sys.modules.get("torch")) is None:
        raise UsageError("backward=True times a PyTorch backward pass, but torch has not been imported.")
    return torch


def single_threaded() -> AbstractContextManager[object]:
    """Keep autograd on this thread: an NVTX range covers only what its own thread launches."""
    torch = sys.modules.get("torch")
    return torch.autograd.set_multithreading_enabled(False) if torch else nullcontext()


class _Passes:
    def __init__(self, torch: Any, forward: Call) -> None:
        self._torch, self._forward = torch, forward
        self._outputs: list[Any] = []
        self._seeds: list[Any] = []
        self._originals: list[Any] = []  # of the seeds
        self._made_for: list[Any] = []
        self._leaves: dict[int, Any] = {}  # those of the latest pass, by id
        self._hidden: dict[tuple[int, ...], dict[int, Any]] = {}  # leaves in checkpoints, by set of arguments

    def prepare(self, *arguments: object, upstream: int = 0) -> None:
        """Each `upstream` gives the outputs another gradient."""
        if self._torch.is_inference_mode_enabled():
            raise UsageError("backward=True cannot work under torch.inference_mode(). Measure outside it.")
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
        self._seed(outputs, upstream)
        self._outputs = outputs

    def backward(self, *_: object) -> Gradients:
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
        return Gradients(self._leaves.values())

    def _differentiable(self, value: Any) -> list[Any]:
        if isinstance(value, self._torch.Tensor):
            return [value] if value.requires_grad else []
        if isinstance(value, Mapping):
            value = list(value.values())
        elif dataclasses.is_dataclass(value):
            value = [getattr(value, field.name) for field in dataclasses.fields(value)]
        items = value if isinstance(value, tuple | list) else ()
        return list({id(found): found for item in items for found in self._differentiable(item)}.values())

    def _seed(self, outputs: list[Any], upstream: int) -> None:
        """Under a gradient of ones, a pass that reads the wrong row of it would be right."""
        layouts = [(output.shape, output.stride(), output.dtype, output.device) for output in outputs]
        if [upstream, layouts] != self._made_for:
            self._made_for = [upstream, layouts]
            self._originals = [self._drawn([upstream, place], output) for place, output in enumerate(outputs)]
            self._seeds = list(map(self._torch.empty_like, outputs))
        for seed, original in zip(self._seeds, self._originals, strict=True):
            seed.copy_(original)  # A kernel may have written to it, which PyTorch would not know.

    def _drawn(self, seed: list[int], output: Any) -> Any:
        """The same for every dtype and device, so that a reference gets it too. No user's seed is used."""
        values = np.random.default_rng(seed).standard_normal(min(output.numel(), _UPSTREAM_PERIOD))
        period = (
            self._torch.from_numpy(values + np.sign(values) / 8).bfloat16().to(output.device, output.dtype)
        )
        return period.repeat(-(-output.numel() // _UPSTREAM_PERIOD))[: output.numel()].view(output.shape)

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
