"""The options that benchmarks declare for themselves. A default's type decides how a value is parsed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.settings import DECLARATIONS
from adaptbench.suite.naming import Scalar, encodable, label
from adaptbench.suite.overrides import whole_number

Options = dict[str, Scalar]

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_WANTED = {bool: "true or false", int: "a whole number of up to 64 bits", float: "a finite number"}
_SWITCHES = [f"no_{name}" for name, declared in DECLARATIONS.items() if not declared.metavar]
_OUTPUT_FLAGS = ("-o", "--out", "--output")  # as the other commands spell it
_TAKEN = {*DECLARATIONS, *_SWITCHES, "help"}


def declare_options(options: object) -> Options:
    """Check the decorator's options=."""
    if not isinstance(options, Mapping):
        raise UsageError(
            f"options must be a dict of defaults such as {{'alpha': 2.0}}, not {label(options)}."
        )
    for name, default in options.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise UsageError(f"An option's name must be a Python identifier, not {name!r}.")
        refuse_clash(name, map(_flag, _TAKEN))
        if type(default) not in (bool, int, float, str, type(None)) or label(default) != default:
            raise UsageError(
                f"The default of the option {name} must be a bool, an int of up to 64 bits, a finite float, "
                f"a str or None, not {default!r}."
            )
    return dict(options)


def refuse_clash(option: str, flags: Iterable[str]) -> None:
    if _flag(option) in flags:
        raise UsageError(f"The option {option} would hide adaptbench's own {_flag(option)}. Rename it.")


def resolve_options(
    declared: Mapping[str, Options], config: Mapping[str, Any], words: Sequence[str]
) -> dict[str, Options]:
    """Each benchmark's options, by its name: a flag beats the config file, which beats the default."""
    defaults = {name: default for options in declared.values() for name, default in options.items()}
    for name in config:
        # The table also serves files that are not in this run, so only a likely misspelling is an error.
        if name not in defaults and (near := did_you_mean(name, defaults.keys() - config.keys())):
            raise UsageError(f"Unknown option {name!r} in [tool.adaptbench.options].{near}")
    flags = _read_flags(words, defaults)

    def resolved(name: str, default: Scalar) -> Scalar:
        if name in flags:
            return _parse(flags[name], default, _flag(name))
        if name in config:
            return _parse(config[name], default, f"The option {name}")
        return default

    return {
        benchmark: {name: resolved(name, default) for name, default in options.items()}
        for benchmark, options in declared.items()
    }


def custom_settings(resolved: Mapping[str, Options]) -> Options:
    """The options for the record: by name, or as 'benchmark.name' where benchmarks have different values."""
    values: dict[str, Options] = {}
    for benchmark, options in resolved.items():
        for name, value in options.items():
            values.setdefault(name, {})[benchmark] = value
    record: Options = {}
    for name, held in sorted(values.items()):
        if len(set(map(repr, held.values()))) == 1:
            record[name] = next(iter(held.values()))
        else:
            record |= {f"{benchmark}.{name}": value for benchmark, value in held.items()}
    return record


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read_flags(words: Sequence[str], defaults: Options) -> dict[str, str]:
    flags = {}
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
        if not word.startswith("-"):
            raise UsageError(f"Unexpected argument {word!r}. Put files and folders before the options.")
        flag, equals, value = word.partition("=")
        name = flag.removeprefix("--").replace("-", "_")
        negated = name.removeprefix("no_")
        if name not in defaults and not equals and isinstance(defaults.get(negated), bool):
            flags[negated] = "false"
        elif name not in defaults:
            if name in _TAKEN and flag == _flag(name):
                raise UsageError(f"{flag} is a flag of adaptbench run that this command does not take.")
            near = did_you_mean(flag, map(_flag, [*DECLARATIONS, *_SWITCHES, *defaults]))
            if flag in _OUTPUT_FLAGS:
                near = " Did you mean --json-out?"
            elif flag.startswith(("-I", "-D", "-O", "-L", "-l", "-arch", "-std")):
                near = f' If it is for nvcc, write --nvcc-flags="{word}".'
            raise UsageError(f"Unknown option {flag}.{near or ' See --help.'}")
        elif equals:
            flags[name] = value
        elif isinstance(defaults[name], bool):
            flags[name] = rest.pop() if rest and rest[-1].lower() in _TRUTH else "true"
        elif rest and not rest[-1].startswith("--"):
            flags[name] = rest.pop()
        else:
            raise UsageError(f"{flag} needs a value.")
    return flags


def _parse(value: Any, default: Scalar, spelled: str) -> Scalar:
    kind = str if default is None else type(default)
    parsed: Any = value
    try:
        if isinstance(value, str):
            readers: dict[type, Any] = {
                bool: lambda text: _TRUTH[text.lower()],
                int: whole_number,
                float: float,
            }
            parsed = readers.get(kind, encodable)(value)
        elif kind is float and type(value) is int:
            parsed = float(value)
    except (KeyError, ValueError, OverflowError):
        parsed = math.nan
    # A label differs where JSON cannot hold the value.
    if type(parsed) is not kind or label(parsed) != parsed:
        raise UsageError(f"{spelled} must be {_WANTED.get(kind, 'a string')}, not {value!r}.")
    return label(parsed)
