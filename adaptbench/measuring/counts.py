"""What a benchmark declares: what one call does, and figures of its own."""

import math
import numbers
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.record.fields import LARGEST_NUMBER
from adaptbench.record.model import MeasurementRecord
from adaptbench.suite.naming import Scalar, label

_LARGEST_COUNT = (1 << 63) - 1
_DTYPE_ALIASES = {
    "fp64": "float64",
    "double": "float64",
    "fp32": "float32",
    "float": "float32",
    "fp16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "tensorfloat32": "tf32",
    "fp8": "float8",
}


@dataclass
class Counts:
    items: int | None = None
    bytes_read: int | None = None
    bytes_written: int | None = None
    flops: dict[str, float] = field(default_factory=dict)  # by dtype
    recorded: dict[str, Scalar] = field(default_factory=dict)

    def declare_in(self, record: MeasurementRecord) -> None:
        record["items"] = self.items
        record["bytes_read"], record["bytes_written"] = self.bytes_read, self.bytes_written
        record["flops"] = sum(self.flops.values()) if self.flops else None
        record["flops_dtype"] = max(self.flops, key=lambda dtype: self.flops[dtype], default=None)
        if self.recorded:
            record["recorded"] = dict(self.recorded)


def amount(value: Any, method: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise UsageError(f"{method} takes a finite number that is not negative, not {value!r}.")
    return float(value)


def whole(value: Any, method: str) -> int:
    if not amount(value, method).is_integer() or value > _LARGEST_COUNT:
        raise UsageError(f"{method} takes a whole number under 2**63, not {value!r}.")
    return int(value)


def figure(value: Any, name: str) -> Scalar:
    """A value for `State.record`. What is no number or text is named as an axis's value is."""
    if isinstance(shape := getattr(value, "shape", None), tuple) and hasattr(value, "dtype"):
        if math.prod(shape) != 1:
            raise UsageError(f"state.record takes single values, but {name} is an array of shape {shape}.")
        value = value if isinstance(value, numbers.Number) else value.item()
    if isinstance(value, bool | Enum) or not isinstance(value, numbers.Real):
        return label(value)
    plain = label(value)
    try:
        number = float(value) if isinstance(plain, str) or plain is None else plain
    except OverflowError:
        return None
    return number if abs(number) <= LARGEST_NUMBER else None  # as NaN and infinity are in all the record


def dtype_name(dtype: object) -> str:
    """One name for a dtype, whether it came from NumPy, PyTorch, JAX or a string."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2].lower()
    return "float8" if name.startswith("float8") else _DTYPE_ALIASES.get(name, name)
