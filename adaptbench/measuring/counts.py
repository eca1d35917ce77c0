"""What one call does, as its benchmark declares it, and the rates that follow."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.record.model import MeasurementRecord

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

    def declare_in(self, record: MeasurementRecord) -> None:
        record["items"] = self.items
        record["bytes_read"], record["bytes_written"] = self.bytes_read, self.bytes_written
        record["flops"] = sum(self.flops.values()) if self.flops else None
        record["flops_dtype"] = max(self.flops, key=lambda dtype: self.flops[dtype], default=None)


def amount(value: Any, method: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise UsageError(f"{method} takes a finite number that is not negative, not {value!r}.")
    return float(value)


def whole(value: Any, method: str) -> int:
    if not amount(value, method).is_integer() or value > _LARGEST_COUNT:
        raise UsageError(f"{method} takes a whole number under 2**63, not {value!r}.")
    return int(value)


def dtype_name(dtype: object) -> str:
    """One name for a dtype, whether it came from NumPy, PyTorch, JAX or a string."""
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2].lower()
    return "float8" if name.startswith("float8") else _DTYPE_ALIASES.get(name, name)
