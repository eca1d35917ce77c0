"""The formats of elements, and the ways in which a check changes their bits."""

import math
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Dtype:
    name: str
    size: int
    mantissa_bits: int = 0  # none for whole numbers

    @property
    def is_whole(self) -> bool:
        return not self.mantissa_bits

    @property
    def eps(self) -> float:
        """The relative step between values."""
        return 0.0 if self.is_whole else 2.0**-self.mantissa_bits

    @property
    def least(self) -> float:
        """The least step."""
        exponent_bits = 8 * self.size - 1 - self.mantissa_bits
        return self.eps * 2.0 ** (2 - 2 ** (exponent_bits - 1)) if self.eps else 0.0

    @property
    def sign_bit(self) -> int:
        return 0 if self.name.startswith(("uint", "bool")) else 1 << 8 * self.size - 1


# kernels/arrays.cuh knows the floats by their place here.
FLOATS = (
    Dtype("float64", 8, 52),
    Dtype("float32", 4, 23),
    Dtype("float16", 2, 10),
    Dtype("bfloat16", 2, 7),
    Dtype("float8_e5m2", 1, 2),
    Dtype("float8_e4m3fn", 1, 3),
)
_WHOLE = [Dtype(f"{stem}{8 * size}", size) for stem in ("int", "uint") for size in (1, 2, 4, 8)]
DTYPES = {dtype.name: dtype for dtype in (*FLOATS, *_WHOLE, Dtype("bool", 1))}
FLOAT32 = DTYPES["float32"]
HUGE_INT = Dtype("object", 8)  # a Python int past 64 bits

_ALL = (1 << 64) - 1


class Change(NamedTuple):
    """An element's bits become `(((bits & keep) | add) - minus) ^ flip`."""

    keep: int = _ALL
    add: int = 0
    minus: int = 0
    flip: int = 0
    needs: int = 0  # If any are given, an element with none of these bits stays as it is,
    unless: int = 0  # and so does one with any of these.


UNCHANGED = Change()


def filled(bits: int) -> Change:
    return Change(keep=0, add=bits)


def spoiled(dtype: Dtype, *, far: bool = False) -> Change:
    """NaN. A whole number may be an index, so it moves by only one unless `far`."""
    if dtype.is_whole:
        return Change(flip=_ALL if far and dtype.name != "bool" else 1)
    return filled(_ALL)


# Each of those below is a function of the value alone, and makes none much larger. So zeros, masks, symmetry
# and the range of indices stay, and a copy of an array that gets the same change is still a copy.


def shrunk(dtype: Dtype) -> Change:
    """About half of the values lose up to a third, which changes their order. Odd numbers become even."""
    if dtype.is_whole:
        return Change(keep=_ALL ^ 1, unless=dtype.sign_bit)
    return Change(keep=_ALL ^ 1 << dtype.mantissa_bits - 1)


def lowered(dtype: Dtype) -> Change:
    """Floats are halved, which keeps their order and a matrix's definiteness. Positive integers lose one."""
    if dtype.is_whole:
        return Change(minus=1, needs=_ALL, unless=dtype.sign_bit)
    step = 1 << dtype.mantissa_bits
    return Change(minus=step, needs=dtype.sign_bit - step)


JITTER = 2.0**-7  # the finest step that bfloat16 has


def jittered(dtype: Dtype, share: float = JITTER) -> Change:
    """Up or down by about that share of the value, or by the dtype's own step."""
    if dtype.eps > JITTER or dtype.is_whole:
        return UNCHANGED
    bit = max(dtype.mantissa_bits + round(math.log2(share)), 0)
    return Change(flip=1 << bit, needs=(1 << dtype.mantissa_bits) - 1)


def negated(dtype: Dtype) -> Change:
    return UNCHANGED if dtype.is_whole else Change(flip=dtype.sign_bit, needs=dtype.sign_bit - 1)


def one(dtype: Dtype) -> int:
    """The bits of a float's 1."""
    return (dtype.sign_bit >> 1) - (1 << dtype.mantissa_bits)


def off_default(dtype: Dtype, bits: int) -> Change:
    """For an array that has these bits all over, of 0 or of 1. It becomes 0.25 or 0.5."""
    return filled(one(dtype) - ((1 if bits else 2) << dtype.mantissa_bits))


def hard_to_round(dtype: Dtype) -> Change:
    """Just under half a step above a value of TF32 and float16, and of bfloat16.

    So to round these, or to cut them short, makes all of them smaller, and the errors cannot cancel.
    """
    if dtype.eps > FLOAT32.eps or dtype.is_whole:
        return UNCHANGED
    shift = dtype.mantissa_bits - FLOAT32.mantissa_bits
    return Change(keep=_ALL ^ 0xFE00 << shift, add=0x6E00 << shift, needs=0x1FF << shift)


def above_bfloat16(dtype: Dtype, steps: int) -> Change:
    """Cut to a value of bfloat16, and then so many steps of float32 larger."""
    if dtype != FLOAT32:
        return UNCHANGED
    return Change(keep=_ALL << 16 & _ALL, add=steps, needs=0xFFFF)


def cut_to_tf32(dtype: Dtype) -> Change:
    extra_bits = dtype.mantissa_bits - DTYPES["float16"].mantissa_bits
    return Change(keep=_ALL << extra_bits & _ALL) if extra_bits > 0 else UNCHANGED


# These leave the values that a problem draws.


def signs_mixed(dtype: Dtype) -> Change:
    """Half of the values change their sign, by a low bit. So a symmetric matrix stays so."""
    return Change(
        flip=dtype.sign_bit, needs=1 << max(dtype.mantissa_bits - DTYPES["bfloat16"].mantissa_bits, 0)
    )


def made_negative(dtype: Dtype) -> Change:
    return Change(add=dtype.sign_bit, needs=dtype.sign_bit - 1)


def scaled(dtype: Dtype, doublings: int) -> Change:
    """For values that this does not take past the largest."""
    step = 1 << dtype.mantissa_bits
    return Change(minus=-doublings * step & _ALL, needs=dtype.sign_bit - step)
