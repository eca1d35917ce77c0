"""A benchmark as declared, checked once so that nothing later has to."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.frameworks.signatures import signature_of
from adaptbench.settings import DECLARATIONS, validate
from adaptbench.suite.axes import Axes, Cases, axes_of, declare_axes, declare_baseline, declare_cases
from adaptbench.suite.naming import Scalar, encodable, label
from adaptbench.suite.options import Options, declare_options

_DEVICES = {"gpu": "gpu", "cuda": "gpu", "cpu": "cpu"}
_KEYWORDS = ("name", "axes", "cases", "tags", "device", "baseline", "options")
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True, eq=False)
class Benchmark:
    function: Callable[..., object]
    name: str
    axes: Axes  # the keys of its cases too, which come first
    cases: Cases  # crossed with the other axes; without cases=, one that is empty
    tags: tuple[str, ...]
    device: str
    baseline: dict[str, Scalar]  # by axis, the label of the baseline's value
    options: Options  # the defaults
    option_parameters: tuple[str, ...]  # the options that the function takes as keywords
    settings: dict[str, Any]  # a validated layer
    location: str  # file:line
    type_axes: tuple[str, ...] = ()  # those of a C++ template's types
    home: str = ""  # the file whose own code declared it
    enter: Callable[[], None] = lambda: None  # makes the modules beside its file the importable ones

    @property
    def case_keys(self) -> tuple[str, ...]:
        return tuple(self.cases[0])


def declare(
    function: Callable[..., object],
    *,
    name: object,
    axes: object,
    tags: object,
    device: object,
    baseline: object,
    options: object,
    settings: Mapping[str, Any],
    location: str,
    cases: object = None,
) -> Benchmark:
    """Check the decorator's arguments against each other and against the function."""
    name = label(function) if name is None else name
    if not isinstance(name, str) or not name.strip():
        raise UsageError(f"A benchmark's name must be a string that is not blank, not {name!r}.")
    try:
        declared_axes = declare_axes({} if axes is None else axes)
        declared_cases: Cases = ({},) if cases is None else declare_cases(cases)
        if both := sorted(declared_axes.keys() & declared_cases[0].keys()):
            raise UsageError(f"{both[0]} is both an axis and a key of the cases.")
        declared_axes = axes_of(declared_cases) | declared_axes
        defaults = declare_options({} if options is None else options)
        return Benchmark(
            function=function,
            name=encodable(name),
            axes=declared_axes,
            cases=declared_cases,
            tags=_tags(tags),
            device=canonical_device(device),
            baseline=declare_baseline(baseline, declared_axes, declared_cases),
            options=defaults,
            settings=_settings(settings),
            option_parameters=_check_function(function, declared_axes, defaults),
            location=location,
        )
    except UsageError as error:
        raise UsageError(f"Benchmark {name}: {error}") from None


def canonical_device(device: object) -> str:
    if not isinstance(device, str) or device not in _DEVICES:
        hint = " Choose among GPUs with --devices." if str(device).startswith(("cuda:", "gpu:")) else ""
        raise UsageError(f"device must be 'gpu' or 'cpu', not {device!r}.{hint}")
    return _DEVICES[device]


def _tags(tags: object) -> tuple[str, ...]:
    names = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    if tags is None:
        return ()
    if not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"tags must be a string or a list of strings, not {tags!r}.")
    texts = [encodable(str(name)) for name in names]
    return tuple(sorted(texts) if isinstance(tags, set | frozenset) else dict.fromkeys(texts))


def _settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    for key in settings:
        if key in ("tag", "axis"):  # real settings, but far likelier to be tags= or axes= misspelt
            raise UsageError(f"Unknown setting {key!r}.{did_you_mean(key, _KEYWORDS)}")
        if key not in DECLARATIONS:
            raise UsageError(f"Unknown setting {key!r}.{did_you_mean(key, [*_KEYWORDS, *DECLARATIONS])}")
    return validate(settings, whole_run=False)


def _check_function(function: Callable[..., object], axes: Axes, options: Options) -> tuple[str, ...]:
    """Check that function(state, **axes) will run its body. Return the options that it has parameters for."""
    inner = function.func if isinstance(function, functools.partial) else function
    if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
        raise UsageError("An async function cannot be a benchmark. Use a plain def.")
    if inspect.isgeneratorfunction(inner):
        raise UsageError("A generator cannot be a benchmark. Pass the work to state.run, and do not yield.")
    if both := sorted(axes.keys() & options.keys()):
        raise UsageError(f"{both[0]} is both an axis and an option.")
    try:
        signature = signature_of(function, follow_wrapped=False)
        if all(parameter.kind in _VARIADIC for parameter in signature.parameters.values()):
            signature = signature_of(function)
    except (TypeError, ValueError):  # a compiled function need not have one
        return ()

    parameters = list(signature.parameters.values())
    positional = parameters and parameters[0].kind <= inspect.Parameter.VAR_POSITIONAL
    if not positional or parameters[0].name in axes or parameters[0].name in options:
        raise UsageError("Its first parameter must take the state, as in def copy(state, n).")
    named = [p.name for p in parameters[1:] if p.kind not in _VARIADIC]
    for axis in axes:
        if axis not in named and parameters[-1].kind != inspect.Parameter.VAR_KEYWORD:
            raise UsageError(f"The function has no parameter for the axis {axis}.{did_you_mean(axis, named)}")
    for parameter in parameters[1:]:
        given = parameter.name in axes or parameter.name in options
        if given and parameter.kind == parameter.POSITIONAL_ONLY:
            raise UsageError(
                f"The parameter {parameter.name} is passed by keyword, so it cannot be before /."
            )
        if not given and parameter.name in named and parameter.default is parameter.empty:
            raise UsageError(f"The parameter {parameter.name} has no axis, no option and no default.")
    return tuple(name for name in options if name in named)
