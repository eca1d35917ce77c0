"""Finds a file's extern "C" functions. Only their names are read here: the compiler tells their types."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from adaptbench.backends.cuda.compile.parameters import KERNELS

_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)$', re.MULTILINE)
_TOKEN = re.compile(
    r"""^\#.* | R"([^(\s]*)\((?s:.*?)\)\1" | "(?:\\.|[^"\\\n])*" | \d[\w.']* | '(?:\\.|[^'\\\n])+'
    | \w+ | \.\.\. | [{}();=]""",
    re.MULTILINE | re.VERBOSE,
)
# What follows these in brackets is no list of parameters.
_NOT_NAMES = {"__attribute__", "__declspec", "alignas", "decltype", "deprecated", "nodiscard"}
_NOT_CALLABLE = {"static", "inline", "__inline__", "typedef", "template", "operator", "global", "...", "="}


def find(preprocessed: str) -> dict[str, str]:
    """The host functions that are defined with C linkage: each name, with its namespaces."""
    declared, defined = set(), {}
    scopes: list[str | None] = []  # '"C"', a namespace, '' for one that adds nothing, or None inside a body
    head: list[str] = []
    for token in _tokens(preprocessed):
        if token not in ("{", "}", ";"):
            head.append(token)
            continue
        if None not in scopes and (name := _function_name(head)):
            if '"C"' in head or '"C"' in scopes:
                declared.add(name)
            if token == "{":
                spaces = [scope for scope in scopes if scope and scope != '"C"']
                defined[name] = "::".join(["", *spaces, name])
        if token == "{":
            scopes.append(_scope(head))
        elif token == "}":
            del scopes[-1:]
        head = []
    return {name: qualified for name, qualified in defined.items() if name in declared}


def wrapper(source: Path, functions: Mapping[str, str]) -> str:
    """What is compiled in the file's place."""
    files = (KERNELS / "exports.cuh", source, KERNELS / "signature.cuh")
    lines = ["#include <adaptbench.hpp>", *(f'#include "{file}"' for file in files)]
    lines += [f"ADAPTBENCH_FUNCTION_({name}, {qualified})" for name, qualified in functions.items()]
    return "\n".join([*lines, ""])


def _tokens(preprocessed: str) -> Iterator[str]:
    """Of all but the system's headers, which the preprocessor enters with the flags 1 and 3."""
    parts = _LINE_MARKER.split(preprocessed)[1:]
    system = set()
    for file, flags, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if {"1", "3"} <= set(flags.split()):
            system.add(file)
        if file not in system:
            yield from (match[0] for match in _TOKEN.finditer(text) if not match[0].startswith("#"))


def _scope(head: list[str]) -> str | None:
    if "namespace" in head:
        names = head[head.index("namespace") + 1 :]
        return "::".join(names[: names.index("__attribute__")] if "__attribute__" in names else names)
    if head[-2:-1] == ["extern"]:
        return '"C"' if head[-1] == '"C"' else ""
    return None


def _function_name(head: list[str]) -> str | None:
    depth, name, outside = 0, None, set()
    for before, token in zip(["", *head], head, strict=False):
        if token == "(" and not depth and not name and before.isidentifier() and before not in _NOT_NAMES:
            name = before
        depth += (token == "(") - (token == ")")
        # __global__ and __device__ have become attributes. A parameter's name or default says nothing.
        if not (name and depth) or token == "...":
            outside.add(token)
    on_device = "device" in outside and "host" not in outside
    return None if on_device or outside & _NOT_CALLABLE else name
