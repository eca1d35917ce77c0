"""Where a framework's array lies."""

from typing import Any


def address_of(array: Any) -> int | None:
    if hasattr(array, "data_ptr"):  # PyTorch, whose array interface refuses some dtypes
        return int(array.data_ptr())
    interface = getattr(array, "__cuda_array_interface__", None) or getattr(
        array, "__array_interface__", None
    )
    return int(interface["data"][0]) if interface else None
