"""Calls a reference with more precision than it was written for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CellType, FunctionType
from typing import Any

import numpy as np


def widened(value: Any) -> Any:
    """An array in float64; or a function whose own arrays are, those in its closure and its globals."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        return value.double() if value.is_floating_point() else value
    if isinstance(value, (np.ndarray, cupy.ndarray) if cupy else np.ndarray):
        return value.astype("float64") if value.dtype.kind == "f" else value
    if type(value) in (tuple, list):
        return type(value)(map(_if_data, value))
    if isinstance(value, partial):
        keywords = {name: _if_data(argument) for name, argument in value.keywords.items()}
        return partial(value.func, *widened(value.args), **keywords)
    if type(value) is FunctionType:
        names = value.__globals__
        names = names | {name: _if_data(names[name]) for name in value.__code__.co_names if name in names}
        cells = tuple(CellType(_if_data(cell.cell_contents)) for cell in value.__closure__ or ())
        made = FunctionType(value.__code__, names, value.__name__, widened(value.__defaults__), cells)
        made.__kwdefaults__ = value.__kwdefaults__
        return made
    return value


def _if_data(value: Any) -> Any:
    return value if callable(value) else widened(value)


@contextmanager
def exactly() -> Iterator[None]:
    """Within this, PyTorch computes each operation in float64, and JAX multiplies matrices without TF32."""
    with ExitStack() as stack:
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.default_matmul_precision("highest"))
        if torch := sys.modules.get("torch"):
            if "torch._dynamo" in sys.modules:  # It would give up on a function for good, on seeing the mode.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(_modules_put_back(torch))
            stack.enter_context(_float64_mode(torch))
        yield


@contextmanager
def _modules_put_back(torch: Any) -> Iterator[None]:
    """A module that keeps a result, such as a hidden state or a table, would keep it in float64."""
    before: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}

    def note(module: Any, _: object) -> None:
        for held in (vars(module), module._buffers):
            before.setdefault(id(held), (held, dict(held)))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        try:
            yield
        finally:
            for held, was in before.values():
                held.clear()
                held.update(was)


def _float64_mode(torch: Any) -> Any:
    trees = torch.utils._pytree

    def narrowed(wide: Any, usual: Any) -> Any:
        return wide.to(usual.dtype) if isinstance(usual, torch.Tensor) else wide

    class Mode(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # which would import it, in seconds

        def __torch_dispatch__(
            self, operation: Callable[..., Any], _: Any, args: Any, kwargs: Any = None
        ) -> Any:
            given = args, kwargs or {}
            dtypes = {part.dtype for part in trees.tree_leaves(given) if isinstance(part, torch.Tensor)}
            known: Any = operation
            if known.namespace == "aten" and not known.is_view and not known._schema.is_mutable:
                with suppress(RuntimeError):  # Fused attention, for one, has no float64.
                    wide_args, wide_kwargs = trees.tree_map_only(torch.Tensor, widened, given)
                    wide = operation(*wide_args, **wide_kwargs)
                    # A result keeps the dtype that it would have had, which other kernels may count on.
                    if torch.float64 in dtypes:
                        return wide
                    return trees.tree_map(narrowed, wide, operation(*args, **given[1]))
            return operation(*args, **given[1])

    return Mode()
