"""@ab.benchmark."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from adaptbench.errors import UsageError
from adaptbench.suite import registry
from adaptbench.suite.benchmark import declare

F = TypeVar("F", bound=Callable[..., object])


@overload
def benchmark(function: F, /) -> F: ...


@overload
def benchmark(
    *,
    name: str | None = None,
    axes: Mapping[str, Iterable[Any]] | None = None,
    cases: Iterable[Mapping[str, Any]] | None = None,
    tags: str | Iterable[str] = (),
    device: str = "gpu",
    baseline: Mapping[str, Any] | None = None,
    options: Mapping[str, bool | int | float | str | None] | None = None,
    **settings: Any,
) -> Callable[[F], F]: ...


def benchmark(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    axes: Mapping[str, Iterable[Any]] | None = None,
    cases: Iterable[Mapping[str, Any]] | None = None,
    tags: str | Iterable[str] = (),
    device: str = "gpu",
    baseline: Mapping[str, Any] | None = None,
    options: Mapping[str, bool | int | float | str | None] | None = None,
    **settings: Any,
) -> Any:
    """Declare `function(state, **axes)` as a benchmark, for `adaptbench run`. It stays callable.

    name: in place of the function's.
    axes: values by parameter name. Each combination is one specialization.
    cases: values that go together, as [dict(m=1, n=4096), ...]. Each is crossed with the axes.
    tags: for --tag.
    device: "gpu", or "cpu" for host code.
    baseline: the axis value that speed-ups are taken over, as {"impl": "cublas"}.
    options: the benchmark's own options and their defaults; {"alpha": 2.0} is set by --alpha.
    settings: any setting of one benchmark, such as hot=True.
    """
    caller = sys._getframe(1)
    location = f"{caller.f_code.co_filename}:{caller.f_lineno}"

    def decorate(function: F) -> F:
        if not callable(function) or isinstance(function, type):
            hint = f" Write name={function!r}." if isinstance(function, str) else ""
            raise UsageError(f"@benchmark goes on a function, not on {function!r}.{hint}")
        declared = declare(
            function,
            name=name,
            axes=axes,
            cases=cases,
            tags=tags,
            device=device,
            baseline=baseline,
            options=options,
            settings=settings,
            location=location,
        )
        registry.register(declared)
        return function

    return decorate if function is None else decorate(function)
