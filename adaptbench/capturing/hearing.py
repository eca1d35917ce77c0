"""Hears PyTorch's operations as they reach their kernels, and leaves compiled regions compiled."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_OWN_KERNELS = ("CPU", "CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


def hearing(hear: Callable[[Any, Any, dict[str, Any]], Any]) -> AbstractContextManager[object]:
    """`hear` gets an operation with its arguments and keywords, and must carry it out."""

    class Mode(TorchDispatchMode):  # type: ignore[misc]
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return "torch._dynamo" in sys.modules  # To import it would take seconds.

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True

        def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if not all(map(is_plain_type, types)):
                return NotImplemented  # A subclass turns it into operations on plain tensors.
            if _is_composite(operation):  # as under inference_mode
                with self:
                    return operation._op_dk(_COMPOSITE, *args, **kwargs or {})
            return hear(operation, args, kwargs or {})

    mode: AbstractContextManager[object] = Mode()
    return mode


def is_plain_type(kind: Any) -> bool:
    return issubclass(kind, torch.Tensor) and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


@cache
def _is_composite(operation: Any) -> bool:
    has = partial(torch._C._dispatch_has_kernel_for_dispatch_key, operation.name())
    is_known = hasattr(operation, "_schema") and torch._C._dispatch_has_kernel(operation.name())
    return is_known and has(_COMPOSITE) and not any(map(has, _OWN_KERNELS))
