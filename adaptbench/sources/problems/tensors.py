"""The inputs that a definition declares: stored ones, and random ones as its own tools draw them."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from adaptbench.errors import UsageError

_PACKED_FOUR_BITS = "float4_e2m1fn_x2"
_INTEGERS = {"int8": 128, "int16": 1024, "int32": 1024, "int64": 1024}  # They lie within this of zero.

# SOL-ExecBench gives an input the values that its name suggests. These are made of a standard normal.
_BY_NAME: dict[str, Callable[[Any], Any]] = {
    r".*norm\d*_weight": lambda x: x.fill_(1),
    r".*norm\d*_bias": lambda x: x.zero_(),
    r"(x|text|aspect_ratio|drop|attention)_mask": lambda x: x.gt_(0),
    r"cos(_cached)?|rope_cos": lambda x: x.clamp_(-math.pi, math.pi).cos_(),
    r"sin(_cached)?|rope_sin": lambda x: x.clamp_(-math.pi, math.pi).sin_(),
    r"(.*_)?(r?std|var|variance)\d*": lambda x: x.abs_().add_(0.1),
    r"A": lambda x: x.uniform_(-1, -0.001),
    r"A_log": lambda x: x.uniform_(-5, -1),
    r"g": lambda x: x.uniform_(-5, 0),
    r"A_cumsum": lambda x: x.uniform_(-0.1, 0).cumsum(-1),
    r"(attn|attention|routing)_weights": lambda x: x.softmax(-1),
    r"(weight|.*_(weights?|projs?|weight_matrix))\d*": lambda x: (
        x.div_(x.shape[-1] ** 0.5) if x.ndim > 1 else x
    ),
}
_ZERO_OR_ONE = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")


class Spec(Struct):
    dtype: str
    shape: list[str | int] | None = None  # none for a Python number
    description: str | None = None

    def extents(self, sizes: Mapping[str, int]) -> list[int]:
        """Raises ValueError."""
        known = {str(axis): int(axis) for axis in self.shape or () if str(axis).isdigit()} | dict(sizes)
        for axis in map(str, self.shape or ()):
            if known.get(axis, -1) < 0:
                raise ValueError(f"The axis {axis} needs a size of 0 or more")
        return [known[str(axis)] for axis in self.shape or ()]

    def torch_dtype(self) -> Any:
        import torch

        found = getattr(torch, _PACKED_FOUR_BITS if self.dtype.startswith("float4") else self.dtype, None)
        if not isinstance(found, torch.dtype):
            raise UsageError(f"This PyTorch has no dtype {self.dtype}.")
        return found


def random(name: str, spec: Spec, sizes: Mapping[str, int], device: Any) -> object:
    import torch

    shape, dtype = spec.extents(sizes), spec.torch_dtype()
    if spec.dtype.startswith("float4"):  # Every code is a number, and a byte holds two.
        made = torch.randint(256, [*shape[:-1], shape[-1] // 2], dtype=torch.uint8, device=device).view(dtype)
    elif not dtype.is_floating_point:
        low, high = (-_INTEGERS[spec.dtype], _INTEGERS[spec.dtype]) if spec.dtype in _INTEGERS else (0, 2)
        made = torch.randint(low, high, shape, dtype=dtype, device=device)
    elif dtype.itemsize == 1:
        made = torch.randn(shape, device=device).clamp_(-2, 2).to(dtype)
    else:
        made = torch.randn(shape, dtype=dtype, device=device)
        made = _as_named(made, name, (spec.description or "").lower()) if name and shape else made
    return made.item() if spec.shape is None else made


def _as_named(normal: Any, name: str, description: str) -> Any:
    import torch

    is_causal = name in ("attention_mask", "causal_mask") or (
        "attention mask" in description and "causal" in description
    )
    if is_causal and normal.ndim > 1 and normal.shape[-1] == normal.shape[-2]:
        return normal.fill_(torch.finfo(normal.dtype).min).triu_(1)
    if name.endswith("_mask") and any(words in description for words in _ZERO_OR_ONE):
        name = "x_mask"
    elif "softmax" in description and "output" in description:
        name = "attn_weights"
    return next((make(normal) for names, make in _BY_NAME.items() if re.fullmatch(names, name)), normal)


def stored(file: Path, key: str, device: Any) -> object:
    try:
        from safetensors import safe_open
    except ImportError:
        raise UsageError(f"Reading {file} needs the package safetensors.") from None
    try:
        with safe_open(file, "pt") as opened:
            return opened.get_tensor(key).to(device, copy=True)
    except Exception as error:
        raise UsageError(f"Cannot read {key} in {file}: {error}. Has Git LFS fetched it?") from None
