"""Kernels as they are shown: short names, the longest first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, cast

from adaptbench.record.model import KernelRecord, KernelTime, LaunchRecord
from adaptbench.record.naming import unique

_LONGEST = 60
_MOST_WORDS = 3
_ANONYMOUS = re.compile(r"\(anonymous namespace\)::|<unnamed>::|_GLOBAL__N_\w*::")
# CUB, Thrust and libcu++ put their version and the compiled architectures in every name.
_VERSION = re.compile(r"\b(?:(?:CUB|THRUST|_V)_\d+_\w+|_INTERNAL_\w+|__\d+)::")
_NAMESPACE = re.compile(r"\b\w+::")
_WORD = re.compile(r"[A-Za-z_]\w*|\d+")
_MANGLED_PART = re.compile(r"\d+")
# PyTorch launches most operations through a few kernels, and only a template argument says which it is.
_CARRIER = re.compile(r"elementwise_kernel|^reduce_kernel$|^multi_tensor_apply_kernel$")
_OPERATION = re.compile(r"Functor|Ops?$|_functor|_kernel|Kernel|_cuda|_impl$")
_WRAPPER = re.compile(r"^(gpu_\w*kernel\w*|[AB]?(Un|Bin)aryFunctor|ReduceOp|\w*OpScalarFunctor)$")
_AROUND_LAMBDA = re.compile(r"(\w+)(?=\([^()]*\)::\{lambda)")
# CUTLASS's kernels are all called Kernel, or the like, and so are Thrust's.
_NAMELESS = re.compile(r"Kernel\d?|device_kernel|_kernel_agent")


def longest_first(kernels: Iterable[KernelRecord]) -> list[KernelRecord]:
    return sorted(kernels, key=lambda kernel: -kernel["time_secs"])


def with_launch_figures(
    timed: list[KernelTime] | None, traced: list[KernelRecord] | None
) -> list[KernelRecord] | None:
    """The times of `timed`, with the grids, registers and so on of `traced`. Either may be missing."""
    if not timed and traced:
        return longest_first(traced)
    if timed is None:
        return None
    by_name = {kernel["name"]: kernel for kernel in traced or ()}
    return longest_first(_filled(kernel, by_name.get(kernel["name"], {})) for kernel in timed)


def _filled(own: Mapping[str, Any], traced: Mapping[str, Any]) -> KernelRecord:
    lacking = {key: traced.get(key) for key in LaunchRecord.__annotations__ if own.get(key) is None}
    return cast(KernelRecord, {**own, **lacking})


def without_versions(signature: str) -> str:
    """What stays the same when a kernel is built with another release of its library."""
    return _VERSION.sub("", signature)


def short_names(signatures: Sequence[str]) -> list[str]:
    """A label for each signature. Different ones get different labels, which say how they differ."""
    groups: dict[str, list[str]] = defaultdict(list)
    for signature in dict.fromkeys(signatures):
        groups[_label(signature)].append(signature)
    labels = {}
    for label, group in groups.items():
        for signature, words in zip(group, _differences(group), strict=True):
            labels[signature] = _with(label, words)
    cut = Counter(map(_cut, labels.values()))
    shown = (_cut(label) if cut[_cut(label)] == 1 else label for label in labels.values())
    distinct = dict(zip(labels, unique(shown, "{} #{}"), strict=True))
    return [distinct[signature] for signature in signatures]


def _label(signature: str) -> str:
    if signature.startswith("_Z") and (parts := _mangled_names(signature)):
        return parts[-1]
    text = _ANONYMOUS.sub("", signature).strip()
    outer = _outside_brackets(text)
    # A memset, a name from Triton or cuBLAS, and whatever else is no C++ signature.
    if not re.search(r"::|\w[<(]", outer) or not (found := re.search(r"(\w+)(<>)?(\(\))?$", outer)):
        return text or signature
    name = found[1]
    arguments = text.partition(f"{name}<")[2]
    if _CARRIER.search(name):
        words = [*filter(_OPERATION.search, _WORD.findall(arguments)), *_AROUND_LAMBDA.findall(arguments)]
        return _with(name, [word for word in words if not _WRAPPER.match(word)][:1])
    if name == "kernel" and (space := re.search(r"\w+::$", outer[: found.start()])):
        return space[0] + name
    if _NAMELESS.fullmatch(name) and (first := re.match(r"(?:\w+::)*(\w+)", arguments)):
        return _with(name, [first[1]])
    return name


def _outside_brackets(text: str) -> str:
    """'void f<>()' for 'void f<int>(int*)'."""
    kept, depth = [], 0
    for character in text:
        depth = max(depth - (character in ">)"), 0)
        if not depth:
            kept.append(character)
        depth += character in "<("
    return "".join(kept)


def _mangled_names(symbol: str) -> list[str]:
    """The namespaces and the name in a symbol that was not demangled."""
    names, at = [], len(symbol) - len(symbol[2:].lstrip("NL"))
    while (length := _MANGLED_PART.match(symbol, at)) and len(length[0]) < 6:
        at = length.end() + int(length[0])
        names.append(symbol[length.end() : at])
    return [name for name in names if name]


def _differences(group: list[str]) -> list[list[str]]:
    """For each signature, the words that part it from the others, each taken where the rest first differ."""
    words = [_WORD.findall(_NAMESPACE.sub("", signature)) for signature in group]
    if len(set(map(tuple, words))) < len(words):
        words = [_WORD.findall(signature) for signature in group]
    found: list[list[str]] = [[] for _ in group]
    alike = [list(range(len(group)))]
    for _ in range(_MOST_WORDS):
        parts: dict[tuple[int, str], list[int]] = defaultdict(list)
        for members in (members for members in alike if len(members) > 1):
            columns = zip_longest(*(words[member] for member in members), fillvalue="")
            column = next((column for column in columns if len(set(column)) > 1), ())
            for member, word in zip(members, column, strict=False):
                found[member] += [word] if word else []
                parts[members[0], word].append(member)
        alike = list(parts.values())
    return found


def _with(label: str, words: list[str]) -> str:
    if not words:
        return label
    return f"{label[:-1]}, {', '.join(words)}>" if label.endswith(">") else f"{label}<{', '.join(words)}>"


def _cut(label: str) -> str:
    return label if len(label) <= _LONGEST else f"{label[: _LONGEST - 21]}…{label[-20:]}"
