"""Compiles CUDA C++ with NVRTC, which needs no GPU, and keeps the results on disk."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache as remembered
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from adaptbench.backends.cuda.compile import cache
from adaptbench.backends.cuda.compile.parameters import KERNELS, Parameter
from adaptbench.backends.cuda.compile.queue import defer
from adaptbench.backends.cuda.compile.targets import specific
from adaptbench.backends.cuda.driver import libraries
from adaptbench.errors import CompileError, NoGpuError
from adaptbench.record.sources import note_compiled

_INCLUDE = re.compile(r'^\s*#\s*include\s*(?:["<]([^">\n]+)[">]|(\w))', re.MULTILINE)
_DEVICE_WIDE = re.compile(r"cub::Device\w+|cub/device/\w+\.cuh|cub/cub\.cuh|thrust/\w+\.h")
_WHEEL_HEADERS = re.compile(r'open source file "(cub/|cuda/|cuda_|crt/|nv/|cooperative_groups|mma\.h)')
_ARCH_OPTIONS = ("-arch", "--gpu-architecture")


@dataclass(frozen=True)
class Compiled:
    image: bytes
    symbol: bytes
    parameters: tuple[Parameter, ...]


@remembered
def _bindings() -> Any:
    # The bindings take the copy that is already loaded. Left alone, they may take one too new for the driver.
    libraries.load_toolkit("nvrtc")
    try:
        nvrtc = import_module("cuda.bindings.nvrtc")
        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError):
        raise NoGpuError(
            "NVRTC, the run-time CUDA compiler, was not found. Install adaptbench with its extra cu13 "
            "(nvidia-cuda-nvrtc), or cu12 (nvidia-cuda-nvrtc-cu12) for a driver older than 580."
        ) from None
    return nvrtc


def version() -> str:
    _, major, minor = _bindings().nvrtcVersion()
    return f"{major}.{minor}"


def build(
    source: str, name: str, capability: int, options: Sequence[str] = (), file: Path | None = None
) -> Compiled:
    """Compile the kernel `name`. Headers are also looked for beside `file`, where the source came from."""
    options = [*options, *([f"-I{file.parent}"] if file else [])]
    if not any(option.startswith(_ARCH_OPTIONS) for option in options):
        options.append(f"-arch={_target(capability)}")
    headers = _own_headers(source, options)
    note_compiled(filter(None, [file, *(headers or ())]))
    # Looking for the toolkit can start a process, which our own kernels should not wait for.
    needs_toolkit = headers is None or _includes_others(source, headers)
    toolkit = libraries.toolkit_includes() if needs_toolkit else []
    options += [f"-I{folder}" for folder in toolkit]
    key = (_signature_source(), version(), source, name, options, headers)

    def compile_and_keep(*more_options: str) -> cache.Entry:
        started = time.time_ns()
        stored = b"\n".join(_compile(source, name, [*options, *more_options], str(file or "kernel.cu")))
        made = cache.Entry(stored, _toolkit_headers([source, *(headers or {}).values()], toolkit))
        if headers is not None and not cache.changed_since(started, made.files):
            cache.write("kernels", key, made)
        return made

    entry = None if headers is None else cache.read("kernels", key)
    if entry is None:
        if headers is not None and not (file and file.parent == KERNELS):  # The engine cannot wait.
            defer({repr(key): partial(compile_and_keep, *_without_driver())})
        entry = compile_and_keep()
    symbol, signature, image = entry.value.split(b"\n", 2)
    codes = map(int, re.findall(rb"Li(\d+)E", signature))
    return Compiled(image, symbol, tuple(map(Parameter.decode, codes)))


def _without_driver() -> list[str]:
    """From 12.9 on, NVRTC calls the driver for a cache of its own, and a fork must not."""
    return ["--no-cache"] if tuple(_bindings().nvrtcVersion()[1:]) >= (12, 9) else []


@remembered
def _signature_source() -> str:
    """It tells the kernel's parameters, so that arguments are converted to the types that it declares."""
    return (KERNELS / "signature.cuh").read_text()


def _target(capability: int) -> str:
    """The card's own machine code, or for a card newer than NVRTC, PTX that the driver finishes."""
    known = _bindings().nvrtcGetSupportedArchs()[1]
    older = [arch for arch in known if arch <= capability]
    if not older:
        raise NoGpuError(
            f"NVRTC {version()} cannot compile for sm_{capability}. Use adaptbench's extra cu12."
        )
    return f"sm_{specific(capability)}" if capability in known else f"compute_{max(older)}"


def _own_headers(source: str, options: Sequence[str]) -> dict[str, str] | None:
    """The text of the user's headers, so that an edit to one is seen. None if that cannot be known."""
    folders = []
    for option in options:
        if named := re.fullmatch(r"(?:-I|--include-path=)\s*(.+)", option):
            folders.append(Path(named[1]))
        elif option.startswith(("-I", "-include", "--pre-include", "--include-path")):
            return None
    headers: dict[str, str] = {}
    pending = [(source, Path())]
    while pending:
        text, home = pending.pop()
        for included, macro in _INCLUDE.findall(text):
            if macro:
                return None
            for path in ((folder / included).resolve() for folder in (home, *folders)):
                if str(path) not in headers and path.is_file():
                    headers[str(path)] = path.read_text("latin-1")
                    pending.append((headers[str(path)], path.parent))
    return headers


def _toolkit_headers(texts: Sequence[str], toolkit: Sequence[Path]) -> list[str]:
    """All that `texts` could include from the toolkit, whichever way each #if goes. NVRTC does not say."""
    found: dict[str, None] = {}
    pending = [(text, "") for text in texts] if toolkit else []
    while pending:
        text, home = pending.pop()
        for included, _ in _INCLUDE.findall(text):
            for folder in filter(None, (home, *map(str, toolkit))):
                path = os.path.normpath(os.path.join(folder, included))
                if path not in found and os.path.isfile(path):
                    found[path] = None
                    pending.append((Path(path).read_text("latin-1"), os.path.dirname(path)))
    return list(found)


def _includes_others(source: str, headers: dict[str, str]) -> bool:
    """Whether any header that is named is not among the user's own."""
    named = {name for text in (source, *headers.values()) for name, _ in _INCLUDE.findall(text)}
    return not all(any(path.endswith(f"/{name}") for path in headers) for name in named)


def _compile(source: str, name: str, options: Sequence[str], filename: str) -> tuple[bytes, bytes, bytes]:
    """The kernel's symbol, its mangled signature and the image."""
    nvrtc = _bindings()
    codes = f"decltype(adaptbench_signature::ab_of(&{name}))"
    expressions = [f"&{name}", f"&adaptbench_signature::ab_tag<{codes}>"]
    _, program = nvrtc.nvrtcCreateProgram(
        f"{source}\n{_signature_source()}".encode(), filename.encode(), 0, [], []
    )

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1])
        if buffer:
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    try:
        for expression in expressions:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        (code,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if code:
            log = fetch("ProgramLog").decode(errors="replace") or code.name
            raise CompileError(_needs_nvcc(source, log, name) or _explain(log, name))
        symbol, signature = (nvrtc.nvrtcGetLoweredName(program, e.encode())[1] for e in expressions)
        return symbol, signature, fetch("CUBIN") or fetch("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _needs_nvcc(source: str, log: str, name: str) -> str | None:
    """NVRTC's errors over host code come from deep inside the headers, and say nothing of the cause."""
    wanted = _DEVICE_WIDE.search(source)
    errors = [line for line in log.splitlines() if re.search(r"\berror\b ?:", line)]
    if not wanted or not errors or not (_DEVICE_WIDE.search(log) or re.search(r"/(cub|thrust)/", errors[0])):
        return None
    return (
        f"{name} did not compile: {wanted[0]} is host code, and cuda.compile takes device code only. Call it "
        'from an extern "C" function and use cuda.build, or write the benchmark in a bench_*.cu file. '
        "In a kernel, include the block's or the warp's own header, such as <cub/block/block_reduce.cuh>."
    )


def _explain(log: str, name: str) -> str:
    """The compiler's log, without the errors in our name expressions, which only follow from the user's."""
    messages = log.strip("\0\n ").split("\n\n")
    ours = [message for message in messages if message.startswith("__nv_name_map")]
    theirs = [
        message for message in messages if message not in ours and "detected in the comp" not in message
    ]
    if ours and not any("error" in message for message in theirs):
        cause = ours[0].splitlines()[0].split(": ", 2)[-1].rstrip(".")
        return f"The source has no single __global__ function {name!r}: {cause}."
    lacking = _WHEEL_HEADERS.search(log)
    hint = "\nThat header comes with adaptbench's extra cu13, or cu12 for an older driver." if lacking else ""
    return f"{name} did not compile:\n" + "\n\n".join(theirs or messages) + hint
