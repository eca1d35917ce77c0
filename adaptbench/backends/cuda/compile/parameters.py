"""The types of a function's parameters, from the numbers that kernels/signature.cuh gives them."""

from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[3]
# A wheel holds the sources inside the package; a checkout has them beside it.
KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

_KINDS = ("struct", "integer", "unsigned", "float", "half", "bfloat16", "pointer", "stream")
_POINTER_BYTES = 8


@dataclass(frozen=True)
class Parameter:
    kind: str
    size: int
    element: "Parameter | None" = None  # what a pointer points to, if that is a number

    @classmethod
    def decode(cls, code: int) -> "Parameter":
        rest, kind = code // 10, _KINDS[code % 10]
        if kind == "pointer":
            return cls(kind, _POINTER_BYTES, cls.decode(rest) if rest else None)
        return cls(kind, rest)

    @property
    def dtype(self) -> str:
        """A number's type, as NumPy and PyTorch name it."""
        stem = {"integer": "int", "unsigned": "uint", "bfloat16": "bfloat"}.get(self.kind, "float")
        return f"{stem}{8 * self.size}"
