"""The bytes and the FLOPs of one of PyTorch's operations."""

import math
import re
from contextlib import suppress
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry

from adaptbench.capturing.operands import distinct_bytes
from adaptbench.measuring.counts import dtype_name

# By what they do with their first argument.
_TAKES_SHAPE = re.compile(r".*_like|new_.*")
_OVERWRITES = re.compile(r"(_foreach_)?(copy|fill|zero|normal|uniform|random|bernoulli|exponential)_")
_PICKS_FROM = re.compile(r"embedding|_embedding_bag.*|index|index_select|gather|take|nll_loss_forward")
_PUTS_INTO = re.compile(r"index_(copy|put|add|fill)_|_index_put_impl_|scatter(_add|_reduce)?_|put_")
_BACKWARD_PRODUCTS = 5 / 2  # of attention: the scores again, and four gradients
_COMPUTES = re.compile(
    r"mm(_|$)|matmul|(^|_)linear|conv(?!ert)|attention|transformer|rnn|lstm|gru|linalg|fft"
)
_ALLOCATES = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")


def name_of(operation: Any) -> str:
    return str(operation.overloadpacket.__name__)


def only_allocates(operation: Any) -> bool:
    return bool(_ALLOCATES.fullmatch(name_of(operation)))


def traffic(operation: Any, args: Any, kwargs: Any, returned: list[Any]) -> dict[int, tuple[int, bool, bool]]:
    """For each tensor among the arguments, by its id: its bytes, and whether they are read and written."""
    name, schema, found = name_of(operation), operation._schema.arguments, dict[int, tuple[int, bool, bool]]()
    for place, declared in enumerate(schema):
        given = args[place] if place < len(args) else kwargs.get(declared.name)
        is_written = bool(declared.alias_info and declared.alias_info.is_write)
        for tensor in tensors_in(given):
            nbytes, is_read = distinct_bytes(tensor), not declared.is_out
            if not place:
                is_read &= not (_TAKES_SHAPE.fullmatch(name) or _OVERWRITES.fullmatch(name))
                if _PICKS_FROM.fullmatch(name):
                    nbytes = min(nbytes, max(map(distinct_bytes, returned)))
                elif _PUTS_INTO.fullmatch(name):
                    nbytes = min(nbytes, max(map(distinct_bytes, tensors_in(args[1:])), default=nbytes))
            _, was_read, was_written = found.get(id(tensor), (0, False, False))
            found[id(tensor)] = nbytes, is_read or was_read, is_written or was_written
    return found


def written_by(operation: Any, args: Any, kwargs: Any) -> list[Any]:
    """Batch norms do not declare that they write their statistics."""
    return [
        tensor
        for place, declared in enumerate(operation._schema.arguments if hasattr(operation, "_schema") else ())
        if (declared.alias_info and declared.alias_info.is_write) or declared.name.startswith("running_")
        for tensor in tensors_in(args[place] if place < len(args) else kwargs.get(declared.name))
    ]


def flops_of(operation: Any, args: Any, kwargs: Any, returned: Any) -> dict[str, float] | None:
    """By dtype. Only products, convolutions and attention count; None for one of those with no formula."""
    name, names = name_of(operation), (declared.name for declared in operation._schema.arguments)
    count = _own_count(name, dict(zip(names, args, strict=False)) | kwargs)
    if count is None and (formula := flop_registry.get(operation.overloadpacket)):
        with suppress(Exception):  # It may know fewer shapes than the kernel.
            count = formula(*args, **kwargs, out_val=returned)
    if not count:
        return None if count is None and _COMPUTES.search(name) else {}
    dtype = dtype_name(tensors_in(args)[0].dtype)
    backend = torch.backends.cudnn if "conv" in name_of(operation) else torch.backends.cuda.matmul
    with suppress(RuntimeError):  # Its old and its new settings may disagree.
        dtype = "tf32" if dtype == "float32" and backend.allow_tf32 else dtype
    return {dtype: count}


def _own_count(name: str, given: dict[str, Any]) -> float | None:
    """Where PyTorch has no formula, or one that is off."""
    if name.startswith("_scaled_dot_product"):
        return _attention_flops(given) * (_BACKWARD_PRODUCTS if "backward" in name else 1)
    if name == "convolution_backward":  # PyTorch's leaves the groups out.
        outputs = given["input" if given["transposed"] else "grad_output"].numel()
        return float(2 * outputs * math.prod(given["weight"].shape[1:]) * sum(given["output_mask"][:2]))
    if name in ("_grouped_mm", "_int_mm"):
        left, right = given["self"], given["mat2"]
        return float(2 * math.prod(left.shape[-right.ndim :]) * right.shape[-1])
    return 2.0 * given.get("mat", given["self"]).numel() if name in ("mv", "addmv", "dot") else None


def _attention_flops(given: dict[str, Any]) -> float:
    """PyTorch's formula refuses grouped heads, and counts what a causal kernel skips."""
    query, key, value = (given[name].shape for name in ("query", "key", "value"))
    rows, diagonal = query[-2], min(query[-2], key[-2])
    scores = rows * key[-2]
    if given.get("is_causal"):
        scores = diagonal * (diagonal + 1) / 2 + (rows - diagonal) * key[-2]
    return float(2 * math.prod(query[:-2]) * scores * (query[-1] + value[-1]))


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in torch.utils._pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
